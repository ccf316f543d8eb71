// Where a case has an answer that a trial could copy, its trials and their scoring are sealed off from the rest of the
// machine. What no seal can hold refuses the experiment.

import { resolve } from "node:path";
import type { CheckResult } from "@espalier/proof";
import type { Agent, SandboxSetting } from "@espalier/tool-context";
import { messageOf, Secrets, sandboxSetting } from "@espalier/trellis-runtime/internal";
import { findSeal, hasMounts, openWorkspace, type Seal, type Workspace } from "@espalier/workspace";
import type { Case } from "../cases/read.js";
import { refusal } from "../common.js";
import { readGit } from "../git.js";
import { observerAt } from "../observer.js";
import type { HiddenFile } from "../scoring/hidden-files.js";
import { missesIn } from "../scoring/hidden-tests.js";
import { openProject } from "../scoring/score.js";
import { type Arm, agentsOf, checksFor } from "./arms.js";
import type { StartingBanks } from "./banks.js";
import type { Session } from "./options.js";
import type { Plan } from "./plan.js";
import type { ExperimentRecord } from "./record.js";

interface Setting {
  sandbox: SandboxSetting;
  agents: readonly Agent[];
  isRemote: boolean;
  /** A starting bank with a memory from after one of the fixes. */
  laterBank?: string;
}

/** The ways to an answer that stay open, each with its fix. */
export function openingsIn({ sandbox, agents, isRemote, laterBank }: Setting): string[] {
  const inBank = laterBank
    ? [`The bank "${laterBank}" has memories from after a case was fixed. Start from an empty bank, with memory: true.`]
    : [];
  if (isRemote) return ["The trials run on workers, whose machines are not sealed. Run them here.", ...inBank];
  if (!sandbox) return ["With sandbox: false, commands can read every file. Turn the sandbox on.", ...inBank];
  if (!hasMounts(sandbox))
    return ["Only Linux can hide the machine's other files. Run the experiment there.", ...inBank];
  if (sandbox.network) return ["Commands have the network, and could fetch a later version. Take it away.", ...inBank];
  const ofAgents = agents.flatMap((agent) => {
    const { enforced = [] } = agent.enforcement?.({ sandbox }) ?? {};
    if (!enforced.includes("writes"))
      return `Nothing confines the agent ${agent.id}. Use a built-in agent, commandAgent or acpAgent.`;
    return enforced.includes("network") ? [] : `The agent ${agent.id} has the network. Give it network: false.`;
  });
  return [...new Set(ofAgents), ...inBank];
}

/** The session, with every worktree sealed. */
export function sealedOff(session: Session, seal: Seal | undefined): Session {
  const open = session.openWorkspace ?? openWorkspace;
  return seal ? { ...session, openWorkspace: (options) => open({ ...options, seal }) } : session;
}

interface Subject {
  plan: Plan;
  arms: readonly Arm[];
  cases: readonly Case[];
  hidden: readonly HiddenFile[];
  starting?: StartingBanks;
  workspace: Workspace;
}

/** Hidden tests are answers, and so are the commits that the checkout has and a case does not. */
async function hasAnswers({ plan, cases, hidden, workspace }: Subject): Promise<boolean> {
  if (hidden.length > 0 || cases.some(({ fix }) => fix)) return true;
  const head = await workspace.snapshot({ runId: plan.id, revision: "HEAD" }).catch(() => undefined);
  for (const commit of new Set(plan.cases.map((one) => one.commit)))
    if (head && commit !== head.commit && (await readGit(workspace, ["rev-list", "-1", head.commit, `^${commit}`])))
      return true;
  return false;
}

/** The experiment's own `memories` are the user's choice, and have no time of their own. */
function bankFromLater({ experiment }: Session, { cases, starting }: Subject): string | undefined {
  const firstMs = Math.min(...cases.flatMap(({ fix, time }) => (fix && time ? Date.parse(time) : [])));
  const own = new Set(experiment.memories?.map((memory) => (typeof memory === "string" ? memory : memory.text)));
  return [...(starting ?? [])].find(([, { memories }]) =>
    memories.some(({ text, timestamp }) => !own.has(text) && Date.parse(timestamp) > firstMs),
  )?.[0];
}

async function sealFor(session: Session, { hidden }: Subject): Promise<Seal> {
  const { cwd, dir, stateDir, include, experiment } = session;
  const caseFile = typeof experiment.cases === "string" ? [resolve(dir, experiment.cases)] : [];
  return findSeal({
    ...{ cwd, stateDir, include, sandbox: session.sandbox !== false },
    readable: experiment.readable?.map((path) => resolve(dir, path)),
    hidden: [...caseFile, ...hidden.map(({ source }) => source)],
  }).catch((error: unknown) => Promise.reject(refusal(messageOf(error))));
}

/** Checks that fail for want of a hidden folder would fail every trial alike, and at full price. One case stands for all. */
async function requireWorkingChecks(session: Session, { plan, arms, cases }: Subject, seal: Seal): Promise<void> {
  const at = Math.max(
    0,
    cases.findLastIndex(({ fix }) => fix),
  );
  const [{ id, fix, checks: own }, from] = [cases[at] as Case, plan.cases[at]?.commit as string];
  const checks = fix ? own : checksFor(arms[0] as Arm, own);
  if (checks.length === 0) return;
  const site = { runId: plan.id, signal: session.interrupt, secrets: new Secrets(session) };
  const run = async (under: Seal | undefined) => {
    const workspace = await openProject(sealedOff(session, under));
    const observe = observerAt({ ...site, workspace }, session);
    const observing = observe({ from, to: fix?.commit ?? from }, { terms: { checks, tests: fix?.globs } });
    return (await observing.finally(() => workspace.close())).checks;
  };
  const missed = (results: readonly CheckResult[]): string[] => missesIn(results, fix ?? { tests: [] });
  const sealed = await run(seal);
  if (missed(sealed).length === 0) return;
  const anyway = missed(await run(undefined));
  const lost = missed(sealed).find((name) => !anyway.includes(name));
  const { output: printed = "" } = sealed.find(({ passed }) => !passed) ?? {};
  const output = printed.trim().slice(-1000);
  if (lost && missed(await run(seal)).includes(lost))
    throw refusal(
      `In the case "${id}", ${JSON.stringify(lost)} fails only because a trial sees nothing but its worktree, the system and the toolchains. Name the other folders that the tests need in the experiment's "readable" (for "cheapest", --readable).\n${output}`,
    );
  if (fix?.tests.some((name) => anyway.includes(name)))
    throw refusal(
      `The real fix of the case "${id}" fails its hidden tests here. Install the project's dependencies, or mine the cases again with --fresh.\n${output}`,
    );
}

/** An experiment that began without a seal goes on without one, so that its trials stay comparable. */
export async function isolate(
  session: Session,
  subject: Subject,
  { recorded, isFinished }: { recorded?: ExperimentRecord; isFinished: boolean },
): Promise<{ seal?: Seal; openings?: string[] }> {
  const before = recorded?.plan.openings;
  if (recorded ? !before : !(await hasAnswers(subject))) return {};
  if (recorded?.run.status === "succeeded" && !session.rescore) return { openings: before };
  const sandbox = sandboxSetting(session.sandbox);
  const openings = openingsIn({
    sandbox,
    agents: subject.arms.flatMap(agentsOf),
    isRemote: session.runTrial !== undefined,
    laterBank: bankFromLater(session, subject),
  });
  if (openings.length > 0 && !isFinished) {
    const problem = `An agent could read the answers to these cases, so the scores could be wrong.\n  ${openings.join("\n  ")}`;
    if (before?.length === 0) throw refusal(`${problem}\nThat was not so when the experiment began.`);
    if (!session.experiment.trustAgents)
      throw refusal(`${problem}\nTo run it all the same, set trustAgents: true, or give "cheapest" --trust-agents.`);
  }
  const seal = await sealFor(session, subject);
  if (!recorded && hasMounts(sandbox)) await requireWorkingChecks(session, subject, seal);
  return { seal, openings };
}
