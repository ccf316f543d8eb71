import { realpathSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { entriesOf } from "@espalier/proof";
import type { DriveOptions, ProofOptions } from "@espalier/trellis-runtime";
import {
  checksSchema,
  claimState,
  commandOf,
  environmentShape,
  holdLock,
  mixedTimeout,
  type Observed,
  Preflight,
  parseOrRefuse,
  proofOptionsShape,
  requireUsable,
  Secrets,
  sandboxSetting,
  stateDirFor,
} from "@espalier/trellis-runtime/internal";
import { findSeal, openWorkspace, type Workspace } from "@espalier/workspace";
import { z } from "zod";
import { type CaseInput, minedCasesPath, requireMinedIn } from "../cases/read.js";
import { hashOf, refusal } from "../common.js";
import { folderOf } from "../git.js";
import { observerAt } from "../observer.js";
import { defaultTimeoutMs } from "../scoring/score.js";
import { aFunction } from "../scoring/scorer.js";
import { type Bench, examine, type Finding } from "./examine.js";
import { historyOf } from "./history.js";
import { Stock } from "./stock.js";

export type MiningEvent =
  /** `cases` are in the file already. */
  | { type: "mining.started"; commits: number; cases: number; count: number }
  /** The checks are about to run for it. */
  | { type: "commit.started"; commit: string; subject: string }
  /** Not sent for a commit that an earlier call examined. `cases` are in the file now. */
  | { type: "commit.examined"; finding: Finding; cases: number };

export interface MiningOptions
  extends Pick<DriveOptions, "cwd" | "stateDir" | "sandbox" | "include" | "setup" | "timeoutMs" | "interrupt">,
    Pick<ProofOptions, "tests" | "allowFailing"> {
  /** The commands that run the tests. They become each case's checks. */
  checks: NonNullable<ProofOptions["checks"]>;
  /** Whose history is mined, newest first. Default: `HEAD`. */
  revision?: string;
  /** Stop when the file has this many mined cases. Default: 30. */
  count?: number;
  /** A JSON Lines file. Default: `minedCasesPath(stateDir)`. */
  file?: string;
  /** Examine every commit again, and replace the file's mined cases. */
  fresh?: boolean;
  onProgress?(event: MiningEvent): void;
}

export interface MiningResult {
  file: string;
  /** Why it stopped: it has `count` cases, no commit is left, the checks fail on commit after commit, or it was told to. */
  ended: "enough" | "history" | "too_old" | "interrupted";
  /** The mined cases in the file, oldest first. */
  cases: CaseInput[];
  /** Of each commit that it came to, in this call or an earlier one, newest first. */
  findings: Finding[];
  timeMs: number;
}

/** After this many commits in a row on which the checks do not hold, older ones are unlikely to do better. */
const maxFailuresInARow = 20;
/** It names the commits that mining makes. No run can have it. */
const runId = "_mining";

const { sandbox, include, setup, timeoutMs } = environmentShape;
const optionsSchema = z.strictObject({
  ...{ sandbox, include, setup, timeoutMs },
  checks: checksSchema.min(1),
  tests: proofOptionsShape.tests,
  allowFailing: proofOptionsShape.allowFailing,
  cwd: z.string().optional(),
  stateDir: z.string().optional(),
  revision: z.string().min(1).optional(),
  count: z.int().min(1).optional(),
  file: z
    .string()
    .regex(/\.(jsonl|ndjson)$/i, "expected a name that ends in .jsonl")
    .optional(),
  fresh: z.boolean().optional(),
  interrupt: z.instanceof(AbortSignal).optional(),
  onProgress: aFunction.optional(),
});

/** Without this, a machine that lacks the dependencies would have every commit dropped, and on record as examined. */
function requireSomeTestPasses({ checks }: Observed): void {
  if (checks.some((result) => [...entriesOf(result).values()].some(({ status }) => status === "passed"))) return;
  throw refusal(
    `No test passes on the newest commit. Install the project's dependencies, correct the check, or name a revision whose tests pass.\n${checks[0]?.output.trim().slice(-1000)}`,
  );
}

/** The first run of the checks is on the tip. It shows that they can run at all, and how long they take. */
function benchFor(options: MiningOptions, { workspace, tip }: { workspace: Workspace; tip: string }): Bench {
  const { checks, tests, allowFailing, interrupt: signal, timeoutMs = defaultTimeoutMs } = options;
  const terms = { checks, tests, allowFailing };
  const site = { workspace, runId, signal, secrets: new Secrets(options) };
  const observe = observerAt(site, options);
  let onTip: Observed | undefined;
  return {
    ...site,
    terms,
    onChecks: (commit, subject) => options.onProgress?.({ type: "commit.started", commit, subject }),
    async observe(range, round) {
      onTip ??= await observe({ from: tip, to: tip }, { terms });
      requireUsable(onTip.checks, checks);
      requireSomeTestPasses(onTip);
      return observe(range, { ...round, terms, timeoutMs: mixedTimeout(timeoutMs, onTip) });
    },
  };
}

async function walk(
  options: MiningOptions,
  { workspace, openStock }: { workspace: Workspace; openStock(): Promise<Stock> },
): Promise<Pick<MiningResult, "ended" | "cases" | "findings">> {
  const { revision = "HEAD", count = 30, interrupt, onProgress } = options;
  const { commit: tip } = await workspace.snapshot({ runId, revision });
  const [commits, bench] = [await historyOf(workspace, tip), benchFor(options, { workspace, tip })];
  const stock = await openStock();
  requireMinedIn(folderOf(workspace), stock.cases, "give another file with --out, or replace the cases with --fresh");
  onProgress?.({ type: "mining.started", commits: commits.length, cases: stock.cases.length, count });
  const findings: Finding[] = [];
  const end = (ended: MiningResult["ended"]) => ({ ended, cases: stock.cases, findings });
  let failures = 0;
  for (const commit of commits) {
    const known = stock.known(commit.id);
    if (known) {
      findings.push(known);
      continue;
    }
    if (stock.cases.length >= count) break;
    if (failures === maxFailuresInARow) return end("too_old");
    const finding = await examine(bench, commit).catch((error) =>
      interrupt?.aborted ? undefined : Promise.reject(error),
    );
    if (!finding || interrupt?.aborted) return end("interrupted");
    await stock.add(finding);
    findings.push(finding);
    onProgress?.({ type: "commit.examined", finding, cases: stock.cases.length });
    if ("case" in finding) failures = 0;
    else if (finding.reason === "checks_fail") failures++;
  }
  return end(stock.cases.length >= count ? "enough" : "history");
}

/**
 * Makes cases from the commits whose tests fail on their parent and pass on the commit. It calls no model, and a call
 * with the same settings examines no commit again.
 */
export async function mineCases(given: MiningOptions): Promise<MiningResult> {
  parseOrRefuse(optionsSchema, given, { what: "The call of mineCases", code: "invalid_options" });
  const startedAt = Date.now();
  const cwd = realpathSync(given.cwd ?? process.cwd());
  const options = { ...given, cwd };
  const { checks, tests, allowFailing, include, setup, fresh } = options;
  const sandbox = sandboxSetting(options.sandbox);
  const needs = { agents: new Map(), workspace: true, commands: true, checks: checks.map(commandOf) };
  await new Preflight(sandbox).require(needs, { cwd, include });
  const stateDir = resolve(options.stateDir ?? stateDirFor(cwd));
  await claimState(cwd, stateDir);
  const [folder, file] = [dirname(minedCasesPath(stateDir)), resolve(cwd, options.file ?? minedCasesPath(stateDir))];

  // The installed files are those that a trial gets. No agent is at work, so the rest of the machine may stay in sight.
  const place = { cwd, stateDir, include, sandbox: sandbox !== false };
  const { hidden } = await findSeal(place);
  const lock = await holdLock(join(folder, "lock"));
  if (!lock) throw refusal("Another command is mining this project. Wait for it, or stop it.");
  let workspace: Workspace | undefined;
  try {
    workspace = await openWorkspace({ ...place, seal: { hidden } });
    const settings = [file, folderOf(workspace), checks, tests, allowFailing, include, setup, sandbox];
    const log = join(folder, `${hashOf(settings).slice(0, 16)}.log`);
    const found = await walk(options, { workspace, openStock: () => Stock.open({ file, log, fresh }) });
    return { file, ...found, timeMs: Date.now() - startedAt };
  } finally {
    await workspace?.forget(runId);
    await workspace?.close();
    lock.close();
  }
}
