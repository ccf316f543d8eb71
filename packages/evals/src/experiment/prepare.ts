// Everything that can be refused is refused here, before anything is spent or journaled.

import { randomBytes } from "node:crypto";
import { resolve } from "node:path";
import type { MemoryStore } from "@espalier/memory-core";
import type { Budget } from "@espalier/trellis-runtime";
import {
  addressOf,
  deliverMemories,
  measures,
  messageOf,
  Preflight,
  sandboxSetting,
} from "@espalier/trellis-runtime/internal";
import type { Seal, Workspace } from "@espalier/workspace";
import { type Case, requireMinedIn } from "../cases/read.js";
import { hashOf, refusal } from "../common.js";
import { folderOf } from "../git.js";
import { type HiddenFile, readHidden } from "../scoring/hidden-files.js";
import { hiddenTestsName, scorersFor } from "../scoring/hidden-tests.js";
import { openProject } from "../scoring/score.js";
import type { Scorer, ScorerInfo } from "../scoring/scorer.js";
import { type Arm, agentsOf, differencesOf, learns, settingsOf } from "./arms.js";
import { readStartingBanks, requireSomethingToRecall, type StartingBanks } from "./banks.js";
import { readDesign } from "./design.js";
import { isolate } from "./isolation.js";
import type { Session } from "./options.js";
import { type Plan, type PlannedCase, trialBudgetFor } from "./plan.js";
import type { ExperimentRecord } from "./record.js";
import { requireSecrecy } from "./secrecy.js";

export interface Prepared {
  /** As the definition gives it now. */
  plan: Plan;
  cases: Case[];
  scorers: ScorerInfo[];
  /** Absent when there is nothing left to copy. */
  starting?: StartingBanks;
  /** Absent when the cases have no answers to hide. */
  seal?: Seal;
}

/** The hidden files of each case, by its id. */
type Hidden = Map<string, HiddenFile[]>;

/** Asks of the agents and the sandbox what a run asks before it starts. */
function requireUsable(
  { sandbox, cwd, include }: Session,
  { arms, scorers, limit }: { arms: readonly Arm[]; scorers: readonly Scorer[]; limit: Budget },
): Promise<void> {
  const agents = [...arms.flatMap(agentsOf), ...scorers.flatMap(({ agent }) => agent ?? [])];
  const limited = new Set(measures.filter((measure) => limit[measure]));
  const needs = {
    agents: new Map(agents.map((agent) => [agent, limited])),
    workspace: false,
    checks: [],
    commands: scorers.some(({ overlay, name }) => overlay || name === hiddenTestsName),
  };
  return new Preflight(sandboxSetting(sandbox)).require(needs, { cwd, include });
}

async function readAllHidden(cases: readonly Case[], scorers: readonly Scorer[], dir: string): Promise<Hidden> {
  const unused = scorers.some(({ overlay }) => overlay) ? undefined : cases.find(({ hidden }) => hidden);
  if (unused)
    throw refusal(
      `The case "${unused.id}" has hidden files, but no scorer runs them. Add a commandScorer to "scorers".`,
    );
  const shared: string[] = scorers.flatMap(({ overlay }) => (overlay?.hidden ? resolve(dir, overlay.hidden) : []));
  const read = new Map<string, HiddenFile[]>();
  for (const top of new Set([...shared, ...cases.flatMap(({ hidden }) => hidden ?? [])]))
    read.set(top, await readHidden(top));
  return new Map(
    cases.map(({ id, hidden }) => [id, shared.concat(hidden ?? []).flatMap((top) => read.get(top) ?? [])]),
  );
}

function describeScorers(scorers: readonly Scorer[], cases: readonly Case[], hidden: Hidden): ScorerInfo[] {
  const all = [...new Set([...hidden.values()].flat())];
  const files = all.map(({ path, content }) => [path, hashOf(content.toString("base64"))]);
  const meta = cases.map((one) => one.meta);
  return scorers.map(({ name, tasks, passAt = false, agent, score, version, overlay }) => ({
    name,
    of: tasks ? "tasks" : "run",
    passAt: passAt === false ? null : passAt,
    modelLabelledBy: agent?.id ?? null,
    fingerprint: hashOf([
      version ?? `${score}`,
      typeof tasks === "function" ? `${tasks}` : tasks,
      overlay && files,
      meta,
    ]),
  }));
}

/** A case keeps the commit that is on record for it, even if its branch has moved since. */
async function pinCases(
  cases: readonly Case[],
  { workspace, id, fallback, recorded }: { workspace: Workspace; id: string; fallback: string; recorded?: Plan },
): Promise<PlannedCase[]> {
  const commits = new Map<string, string>(recorded?.cases.map(({ revision, commit }) => [revision, commit]));
  const planned: PlannedCase[] = [];
  for (const { id: name, prompt, checks, revision = fallback } of cases) {
    const refuse = (error: unknown): never => {
      throw refusal(`The case "${name}" cannot start. ${messageOf(error)}`);
    };
    const commit = commits.get(revision) ?? (await workspace.snapshot({ runId: id, revision }).catch(refuse)).commit;
    commits.set(revision, commit);
    planned.push({ id: name, prompt, checks, revision, commit });
  }
  return planned;
}

async function readBanks(store: MemoryStore, arms: readonly Arm[], session: Session): Promise<StartingBanks> {
  // What earlier runs have left in the outbox belongs to the starting bank.
  await deliverMemories({ journal: session.journal, address: addressOf(store), store: async () => store }).catch(
    () => {},
  );
  const starting = await readStartingBanks(store, { arms, memories: session.experiment.memories });
  for (const arm of arms) requireSomethingToRecall(arm, starting);
  return starting;
}

export async function prepare(session: Session, recorded: ExperimentRecord | undefined): Promise<Prepared> {
  const { experiment, id, dir, memoryStore, cap } = session;
  const { name, seed = 1, revision: fallback = "HEAD", budget, trialBudget } = experiment;
  const { arms, cases, orders, trials } = await readDesign(experiment, session);
  const scorers = scorersFor(session, cases);
  if (experiment.memories?.length && !memoryStore)
    throw refusal('The experiment has "memories", but no arm has memory. Give an arm a memory policy, or remove them.');
  const limit = trialBudgetFor(cap, { own: recorded?.plan.trialBudget ?? trialBudget, trials });
  const tooHigh = !recorded && measures.find((measure) => (limit[measure] ?? 0) > (cap?.[measure] ?? Infinity));
  if (tooHigh)
    throw refusal(`One trial may spend more ${tooHigh} than the whole budget. Lower trialBudget, or raise the budget.`);
  const hidden = await readAllHidden(cases, scorers, dir);

  // Agents that run elsewhere need not work here, and a finished trial needs none.
  const isFinished = recorded?.facts.size === trials;
  const local = session.runTrial || isFinished ? [] : arms;
  await requireUsable(session, { arms: local, scorers, limit });
  const starting = memoryStore && !recorded?.banksCopied ? await readBanks(memoryStore, arms, session) : undefined;

  const workspace = await openProject(session);
  try {
    requireMinedIn(folderOf(workspace), cases, "use cases that were mined here");
    const plan: Plan = {
      id,
      name,
      seed,
      arms: arms.map((arm) => ({
        name: arm.name,
        learns: learns(arm),
        maxConcurrency: arm.props.maxConcurrency,
        banks: arm.memory?.banks ?? [],
        settings: settingsOf(arm),
        differences: differencesOf(arm, arms[0] as Arm),
      })),
      cases: await pinCases(cases, { workspace, id, fallback, recorded: recorded?.plan }),
      orders,
      trialBudget: limit,
      stated: { budget, trialBudget, memories: hashOf(experiment.memories ?? []) },
      store: memoryStore && addressOf(memoryStore),
      nonce: randomBytes(4).toString("hex"),
    };
    const subject = { plan, arms, cases, starting, workspace };
    await requireSecrecy(session, { ...subject, hidden });
    const files = [...new Set([...hidden.values()].flat())];
    const { seal, openings } = await isolate(session, { ...subject, hidden: files }, { recorded, isFinished });
    return { plan: { ...plan, openings }, cases, starting, seal, scorers: describeScorers(scorers, cases, hidden) };
  } finally {
    await workspace.close();
  }
}
