import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import {
  type ProofOptions,
  type RecheckTerms,
  type RunView,
  recheckWorkflow,
  type SolveTerms,
  solveWorkflow,
  type Workflow,
} from "@espalier/trellis-runtime";
import { distinctChecks, isWorkflow, proofOptionsShape, restore } from "@espalier/trellis-runtime/internal";
import { findCheckout } from "@espalier/workspace";
import { z } from "zod";
import { CommandError } from "../command-error.js";
import { oneLine, printNote } from "../display/terminal.js";
import type { AgentFlags, ProofFlags } from "../options.js";
import { castFor, reviewerNamed, standInsFor } from "./cast.js";
import type { Config } from "./config.js";
import { loadDefaultExport } from "./load-module.js";
import { policyOf } from "./memory-policy.js";
import { trellisWorkflow } from "./trellis-workflow.js";

/** A fork may have a config file of its own. */
const common = z.object({ config: z.string().optional() });

/** The flags that say who makes the change, and how it is proven. */
const proof = common.extend({
  ...proofOptionsShape,
  checks: z.array(z.string()).optional(),
  agent: z.string().optional(),
  reviewer: z.string().optional(),
});

/** Stored with each run, so that its id is enough to load its workflow again. */
const launchSchema = z.discriminatedUnion("kind", [
  proof.extend({ kind: z.literal("trellis"), approvePlans: z.boolean() }),
  proof.extend({ kind: z.literal("solve"), approvePlans: z.boolean().optional(), memory: z.literal(false).optional() }),
  proof.extend({ kind: z.literal("recheck") }),
  // For a detached run, and a fork of one, `file` is relative to the run's folder.
  common.extend({ kind: z.literal("file"), file: z.string(), sha256: z.string() }),
]);
export type Launch = z.output<typeof launchSchema>;

export function launchOf({ runId, launch }: Pick<RunView, "runId" | "launch">): Launch {
  const found = launchSchema.safeParse(launch).data;
  if (found) return restore(found, `The command line of run ${runId}`);
  throw new CommandError(
    `Run ${runId} was started by a program. Go on with it there, with resumeWorkflow or forkWorkflow.`,
  );
}

export function hashOf(file: string): string {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) {
    throw new CommandError(`There is no workflow file ${file}. "espalier workflow list" shows what can be run.`);
  }
  return createHash("sha256").update(readFileSync(file)).digest("hex");
}

type ProofLaunch = z.output<typeof proof>;

function proofLaunchOf(flags: ProofFlags & AgentFlags): ProofLaunch {
  const { check: checks, allowFailing, allowTestChanges, require, agent, reviewer } = flags;
  // Naming a reviewer outranks a config that turns the review off.
  const review = flags.review === false ? false : reviewer ? true : undefined;
  return { checks, allowFailing, allowTestChanges, review, require, agent, reviewer };
}

export function launchFor(
  name: string,
  { approvePlans = false, ...flags }: ProofFlags & { approvePlans?: boolean },
): Launch {
  const given = proofLaunchOf(flags);
  if (name === "trellis") return { kind: "trellis", ...given, checks: given.checks ?? [], approvePlans };
  const file = resolve(name);
  const sha256 = hashOf(file);
  if (approvePlans || Object.values(given).some((value) => value !== undefined)) {
    throw new CommandError(
      "--check, --allow-failing, --allow-test-changes, --no-review, --require and --approve-plans are for the trellis workflow. In a file, give <Trellis> or <Prove> the props checks, allowFailing, allowTestChanges, review, require and approvePlans.",
    );
  }
  return { kind: "file", file, sha256 };
}

/** A recheck keeps the checks and the agents of the earlier run's command line, unless it is given others. */
export function recheckLaunchFor(
  { launch }: Pick<RunView, "launch">,
  flags: ProofFlags & AgentFlags,
): Launch & ProofLaunch {
  const earlier = launchSchema.safeParse(launch).data;
  const kept = earlier?.kind === "file" ? undefined : earlier;
  const reviewer = flags.review === false ? undefined : (flags.reviewer ?? kept?.reviewer);
  return {
    kind: "recheck",
    ...proofLaunchOf({ ...flags, agent: flags.agent ?? kept?.agent, reviewer }),
    checks: flags.check ?? restore(kept?.checks, "A check of the earlier run"),
  };
}

/** For a recheck that proves a change on all the terms of the earlier run's command line. */
export function sameProofLaunch({ launch }: Pick<RunView, "launch">): Launch & ProofLaunch {
  const earlier = restore(proof.safeParse(launch).data, "The command line of the earlier run");
  return { ...earlier, kind: "recheck", checks: earlier?.checks?.length ? earlier.checks : undefined };
}

type SolveLaunch = Extract<Launch, { kind: "solve" }>;

/** A revision keeps the command line's checks and agents of the `earlier` run, as a recheck does, and its `--no-memory`. */
export function solveLaunchFor(
  flags: ProofFlags & AgentFlags & { approvePlans?: boolean; memory?: boolean },
  earlier?: Pick<RunView, "launch">,
): SolveLaunch {
  const given = earlier ? recheckLaunchFor(earlier, flags) : proofLaunchOf(flags);
  const isOff = flags.memory === false || Object(earlier?.launch).memory === false;
  return { ...given, kind: "solve", approvePlans: flags.approvePlans, memory: isOff ? false : undefined };
}

/** The launch as if it had named no agent. */
export const withoutNames = (launch: Launch): Launch =>
  launch.kind === "file" ? launch : { ...launch, agent: undefined, reviewer: undefined };

/** A launch and a config with which a workflow can be checked here, although workers will find its agents. */
export function withStandIns<Given extends Launch>(launch: Given, config: Config): [Given, Config] {
  const agents = standInsFor(config, launch.kind === "file" ? {} : launch);
  return [withoutNames(launch) as Given, { ...config, agents }];
}

/** The flags, laid over the config. Their checks are added to the config's. */
function proofOptionsOf(launch: ProofLaunch, config: Config): ProofOptions & Required<Pick<ProofOptions, "checks">> {
  return {
    checks: distinctChecks([...(config.checks ?? []), ...(launch.checks ?? [])]),
    allowFailing: launch.allowFailing || config.allowFailing,
    allowTestChanges: launch.allowTestChanges || config.allowTestChanges,
    review: launch.review ?? config.review,
    require: launch.require ?? config.require,
    tests: config.tests,
  };
}

/** The checks that a run has of its own, such as those of a workflow file or detected ones, stand unless `--check` is given. */
function termsOf(launch: ProofLaunch, config: Config): Omit<RecheckTerms, "agents"> {
  const { checks, ...options } = proofOptionsOf(launch, config);
  return { ...options, ...(launch.checks ? { checks } : { moreChecks: checks }) };
}

export async function recheckTermsOf(launch: ProofLaunch, config: Config): Promise<RecheckTerms> {
  const terms = termsOf(launch, config);
  if (terms.review === false) return terms;
  if (launch.reviewer) return { ...terms, reviewer: await reviewerNamed(launch.reviewer) };
  return { ...terms, agents: (await castFor(config, launch)).agents };
}

/** `clone` is a folder of the clone that says which project's bank it is. */
export async function solveTermsOf(launch: SolveLaunch, config: Config, clone = process.cwd()): Promise<SolveTerms> {
  const { agents, reviewer, source } = await castFor(config, launch);
  const name = (role: keyof typeof agents): string => oneLine([agents[role]].flat()[0]?.id ?? "");
  const reviews = reviewer ? ` ${oneLine(reviewer.id)} reviews.` : "";
  printNote(`Agents: ${name("terra")} works, and ${name("sol")} plans if need be (from ${source}).${reviews}`);
  const { criticalExecutionPolicy } = config;
  const memory = await policyOf(launch.memory ?? config.memory, clone);
  const approvePlans = launch.approvePlans || config.approvePlans;
  return { ...termsOf(launch, config), agents, reviewer, approvePlans, criticalExecutionPolicy, memory };
}

export async function requireCheckout(cwd: string): Promise<void> {
  if (await findCheckout(cwd)) return;
  throw new CommandError(
    `${cwd} is not in a git repository, and a run works on one. Go to your project, or run "git init".`,
  );
}

async function loadTrellis(
  launch: Extract<Launch, { kind: "trellis" }>,
  config: Config,
  { cwd, clone }: { cwd: string; clone: string },
): Promise<Workflow> {
  await requireCheckout(cwd);
  const { agents, source } = await castFor(config);
  if (!config.agents) printNote(`Agents: ${source}.`);
  return trellisWorkflow({
    agents,
    ...proofOptionsOf(launch, config),
    criticalExecutionPolicy: config.criticalExecutionPolicy,
    approvePlans: launch.approvePlans || config.approvePlans,
    memory: await policyOf(config.memory ?? false, clone),
  });
}

/** On a worker, `cwd` holds only the run's files, and `clone` is the worker's own. */
export async function loadWorkflow(launch: Launch, config: Config, cwd: string, clone = cwd): Promise<Workflow> {
  if (launch.kind === "trellis") return loadTrellis(launch, config, { cwd, clone });
  if (launch.kind === "solve") return solveWorkflow(await solveTermsOf(launch, config, clone));
  if (launch.kind === "recheck") return recheckWorkflow(await recheckTermsOf(launch, config));
  const file = resolve(cwd, launch.file);
  if (hashOf(file) !== launch.sha256) {
    printNote(
      `The workflow file ${launch.file} has changed since this run began. Its finished tasks are compared with it first.`,
    );
  }
  const loaded = await loadDefaultExport(file, cwd);
  if (isWorkflow(loaded)) return loaded;
  throw new CommandError(
    `${launch.file} has no workflow as its default export. End it with: export default defineWorkflow({ name }, (ctx) => ...)`,
  );
}
