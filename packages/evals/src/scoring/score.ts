import { existsSync } from "node:fs";
import type { CallBudget, Usage } from "@espalier/tool-context";
import {
  type DriveOptions,
  type Journal,
  Projection,
  type RunReport,
  type RunView,
  type TaskView,
} from "@espalier/trellis-runtime";
import {
  lastFolderOf,
  messageOf,
  parseOrRefuse,
  runSetup,
  Secrets,
  sandboxSetting,
  stateDirFor,
  workspaceOptionsOf,
} from "@espalier/trellis-runtime/internal";
import { keyOf } from "@espalier/trellis-runtime/projection";
import { afterAwake, type Lease, openWorkspace, type Workspace } from "@espalier/workspace";
import type { Case } from "../cases/read.js";
import {
  maxDetailLength,
  type Score,
  type Scorer,
  type ScorerContext,
  type ScorerResult,
  scorersSchema,
} from "./scorer.js";

export interface ScoringOptions
  extends Pick<
    DriveOptions,
    "cwd" | "stateDir" | "remote" | "sandbox" | "include" | "setup" | "timeoutMs" | "openWorkspace"
  > {
  journal: Journal;
  /** What relative paths start from. Default: `cwd`. */
  dir?: string;
}

/** A run that has stopped. */
export interface Subject extends RunReport {
  /** The commit that each task with a worktree was given. */
  bases: Map<string, string>;
  case?: Case;
}

/** One scorer, on the run or on one of its tasks. */
export interface Scoring {
  scorer: Scorer;
  task?: TaskView;
  /** Why the scorer could not pick its tasks. */
  fault?: string;
}

interface Call extends Pick<ScorerContext, "processTag"> {
  signal?: AbortSignal;
  budget?: CallBudget;
  onUsage?(total: Usage): void;
}

export const defaultTimeoutMs = 30 * 60_000;
/** How long a scorer has to end once it is told to. */
const graceMs = 3000;

function callerOf(options: Pick<ScoringOptions, "cwd" | "stateDir">, run?: RunView): { cwd: string; stateDir: string } {
  const { cwd = run && !run.detached && existsSync(run.cwd) ? run.cwd : process.cwd(), stateDir = stateDirFor(cwd) } =
    options;
  return { cwd, stateDir };
}

/** The one place where this package opens the project's commits. */
export function openProject(options: ScoringOptions, run?: RunView): Promise<Workspace> {
  const caller = callerOf(options, run);
  const place = run ? workspaceOptionsOf(run, { ...options, ...caller }) : caller;
  return (options.openWorkspace ?? openWorkspace)({
    ...place,
    include: options.include,
    sandbox: options.sandbox !== false,
    ignored: run && !run.revision ? "all" : "installed",
  });
}

/** The secrets that must not reach a score's detail or a judge's prompt. */
export function secretsOf(
  run: RunView,
  options: Pick<ScoringOptions, "cwd" | "stateDir" | "include" | "sandbox"> = {},
): Secrets {
  return new Secrets({ ...options, cwd: lastFolderOf(run, callerOf(options, run)) });
}

export async function readSubject(journal: Journal, runId: string): Promise<Subject> {
  const events = await journal.read(runId);
  const bases = events.flatMap((event) =>
    event.type === "task.finished" && event.worktree ? [[keyOf(event), event.worktree.base] as const] : [],
  );
  return { ...new Projection(events).report(), bases: new Map(bases) };
}

function picks({ tasks: wanted }: Scorer, { descriptor }: TaskView): boolean {
  if (descriptor.kind !== "agent") return false;
  if (typeof wanted === "function") return wanted(structuredClone(descriptor));
  const { role, work } = typeof wanted === "object" ? wanted : {};
  return (!role || role === descriptor.meta.trellis?.role) && (!work || work === descriptor.meta.trellis?.work);
}

export function scoringsOf({ tasks, case: one }: Subject, scorers: readonly Scorer[]): Scoring[] {
  return scorers.flatMap((scorer): Scoring | Scoring[] => {
    if (one && scorer.serves?.(one) === false) return [];
    try {
      return scorer.tasks ? tasks.filter((task) => picks(scorer, task)).map((task) => ({ scorer, task })) : { scorer };
    } catch (error) {
      return { scorer, fault: messageOf(error) };
    }
  });
}

function scoreOf(result: ScorerResult): Pick<Score, "value" | "detail"> {
  if (result === null) return { value: null, detail: "The scorer gave no score." };
  const { score, detail } = typeof result === "object" ? result : { score: result, detail: undefined };
  if (typeof score !== "boolean" && !Number.isFinite(score))
    throw new Error(`The scorer gave ${String(score)}. Return a finite number, a boolean or null.`);
  return { value: Number(score), detail: detail === undefined ? undefined : String(detail) };
}

/** The files that one scoring sees. It has a worktree to itself, so what it writes reaches no other. */
function resultFiles(
  { run, bases }: Subject,
  { task, options, call }: { task?: TaskView; options: ScoringOptions; call: Call & { signal: AbortSignal } },
): Pick<ScorerContext, "workspace" | "workspaceRoot" | "diff"> & { close(discard: boolean): Promise<void> } {
  let opening: Promise<Workspace> | undefined;
  let leasing: Promise<Lease> | undefined;
  let ready: Promise<Lease> | undefined;
  const change = task?.attempts.at(-1)?.change;
  const secrets = secretsOf(run, options);
  const project = async (): Promise<Workspace> => {
    call.signal.throwIfAborted();
    opening ??= openProject(options, run);
    return opening;
  };
  const start = async (): Promise<string> =>
    run.snapshot?.commit ?? (await (await project()).snapshot({ runId: run.runId, revision: run.revision })).commit;
  async function prepare(): Promise<Lease> {
    const commit = change?.commit ?? (task && bases.get(keyOf(task))) ?? run.head ?? (await start());
    leasing = (await project()).lease(commit);
    const lease = await leasing;
    if (!options.setup) return lease;
    const { signal, processTag } = call;
    const sandbox = sandboxSetting(options.sandbox);
    const setup = await runSetup(options.setup, {
      lease,
      runId: run.runId,
      sandbox,
      secrets,
      signal,
      processTag,
      workspace: await project(),
      range: { from: await start(), to: commit },
    });
    if (setup?.passed === false) throw new Error(`The setup command failed: ${setup.output.trim()}`);
    return lease;
  }
  const lease = (): Promise<Lease> => {
    ready ??= prepare();
    return ready;
  };
  return {
    workspace: async () => (await lease()).dir,
    workspaceRoot: async () => (await lease()).root,
    async diff() {
      const [from, to] = task ? [change?.base, change?.commit] : [run.snapshot?.commit, run.head];
      return from && to ? secrets.remove((await (await project()).patch({ from, to })).toString()) : "";
    },
    async close(discard) {
      await (await leasing?.catch(() => undefined))?.release({ discard });
      await (await opening?.catch(() => undefined))?.close();
    },
  };
}

/** Settles as `work` does, or rejects a little after the signal has fired. */
function unlessAbandoned<Value>(signal: AbortSignal, work: Promise<Value>): Promise<Value> {
  return new Promise((resolve, reject) => {
    let timer: NodeJS.Timeout | undefined;
    const abandon = (): void => {
      timer = setTimeout(() => reject(signal.reason), graceMs);
    };
    signal.addEventListener("abort", abandon, { once: true });
    work.then(resolve, reject).finally(() => {
      clearTimeout(timer);
      signal.removeEventListener("abort", abandon);
    });
  });
}

/** A scorer that fails in any way gives a missing score. It rejects only when `signal` fires. */
export async function score(
  subject: Subject,
  { scorer, task, fault }: Scoring,
  { options, ...call }: Call & { options: ScoringOptions },
): Promise<Score> {
  call.signal?.throwIfAborted();
  const timeoutMs = scorer.timeoutMs ?? options.timeoutMs ?? defaultTimeoutMs;
  const over = new AbortController();
  const cancelTimeout = afterAwake(timeoutMs, () =>
    over.abort(new Error(`It did not finish within ${timeoutMs / 1000} seconds.`)),
  );
  const signal = AbortSignal.any([over.signal, ...(call.signal ? [call.signal] : [])]);
  const { close, ...files } = resultFiles(subject, { task, options, call: { ...call, signal } });
  const { run, tasks } = subject;
  const context: ScorerContext = {
    ...structuredClone({ run, tasks, task, case: subject.case, descriptor: (task ?? tasks.at(-1))?.descriptor }),
    ...files,
    ...call,
    signal,
    output: structuredClone(task ? task.output : (run.output ?? null)),
    dir: options.dir ?? options.cwd ?? process.cwd(),
    sandbox: sandboxSetting(options.sandbox),
    onUsage: (total) => void (over.signal.reason !== "over" && call.onUsage?.(total)),
  };
  const secrets = secretsOf(run, options);
  const named = { runId: run.runId, scorer: scorer.name, task: task && keyOf(task) };
  try {
    if (fault !== undefined) throw new Error(fault);
    const result = await unlessAbandoned(signal, (async () => scorer.score(context))());
    signal.throwIfAborted();
    const { value, detail } = scoreOf(result);
    return { ...named, value, detail: secrets.remove(detail)?.slice(-maxDetailLength) };
  } catch (error) {
    call.signal?.throwIfAborted();
    return {
      ...named,
      value: null,
      detail: secrets.remove(messageOf(signal.reason ?? error)).slice(0, maxDetailLength),
    };
  } finally {
    cancelTimeout();
    const cutShort = signal.aborted;
    over.abort("over");
    await close(cutShort);
  }
}

/** Scores any run that has stopped. It changes nothing in the journal. */
export async function scoreRun(
  runId: string,
  { scorers, signal, ...options }: ScoringOptions & { scorers: readonly Scorer[]; signal?: AbortSignal },
): Promise<Score[]> {
  parseOrRefuse(scorersSchema, scorers, { what: "The list of scorers", code: "invalid_options" });
  const subject = await readSubject(options.journal, runId);
  const scores: Score[] = [];
  for (const scoring of scoringsOf(subject, scorers)) scores.push(await score(subject, scoring, { options, signal }));
  return scores;
}
