import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { AgentRequest, Usage } from "@espalier/tool-context";
import {
  afterAwake,
  type Confinement,
  makeScratch,
  type ProcessOptions,
  type ProcessResult,
  runConfined,
  runInView,
  runProcess,
  withAwakeTimeout,
  worktreeEnvironment,
} from "@espalier/workspace";
import { failure, fromProcessError, setupError, type Verdict, verdicts } from "../failures.js";
import { isRecord, parseJson } from "../json.js";
import type { Environment } from "../options.js";
import { reportProgress } from "../request.js";
import type { Place } from "./place.js";

/** Keeps a prompt that begins with a slash from running as a command. */
export const FIRST_LINE = "Your task:\n";

/** A program, found on disk, with the whole environment for it. */
export interface Cli {
  command: string;
  env: Environment;
}

/** Private folders that last for one call. Commands can write to `temp` only. */
export interface Scratch {
  config: string;
  temp: string;
}

export async function withScratch<T>(use: (scratch: Scratch) => Promise<T>): Promise<T> {
  // The names are short because sockets go below `temp`, and a socket's path has about 100 bytes.
  const folder = await makeScratch();
  try {
    const scratch = { config: join(folder, "c"), temp: join(folder, "t") };
    await Promise.all(Object.values(scratch).map((path) => mkdir(path, { mode: 0o700 })));
    return await use(scratch);
  } finally {
    // A command may have left a folder that cannot be emptied, which is no reason to lose the reply.
    await rm(folder, { recursive: true, force: true }).catch(() => {});
  }
}

const QUERY_TIMEOUT_MS = 30_000;
const MAX_QUERY_BYTES = 32 * 2 ** 20;

/** Runs a subcommand that calls no model, in an empty folder. */
export async function query(cli: Cli, args: string[], request?: AgentRequest): Promise<ProcessResult> {
  const { value: result, timedOut } = await withAwakeTimeout(QUERY_TIMEOUT_MS, (timeout) =>
    withScratch(({ temp }) =>
      runProcess({
        ...cli,
        args,
        cwd: temp,
        keepBytes: MAX_QUERY_BYTES,
        maxBytes: MAX_QUERY_BYTES,
        signal: request ? AbortSignal.any([timeout, request.signal]) : timeout,
        tag: request?.processTag,
      }),
    ),
  ).catch((error: unknown) => Promise.reject(fromProcessError(error)));
  request?.signal.throwIfAborted();
  if (timedOut) throw setupError(`"${cli.command}" did not answer in 30 seconds. Check that it starts.`);
  return result;
}

/** Folds a CLI's events into the state of one call. */
export interface EventReader {
  /** The key that every event has a string for. Default: `type`. */
  eventKey?: string;
  /** Takes a line that is no event. */
  readStray?(line: string): void;
  /** Takes one parsed line, and gives the progress lines that it warrants. */
  read(event: unknown): string[];
  /** The running total. */
  usage(): Usage | undefined;
  /** True once the CLI has given its last event. It is ended if it does not exit. */
  isFinished(): boolean;
  /** True once waiting longer cannot help. The CLI is then ended. */
  isHopeless?(): boolean;
  /** True once the CLI must make no further request. It is then interrupted. */
  isOverBudget(): boolean;
  /** Asks the CLI to stop and account for itself. False if it cannot be asked, and has to be ended. */
  interrupt?(): boolean;
}

/** A reader may have sources besides the output, which can be silent for as long as a request takes. */
const POLL_MS = 25;
/** How long an interrupted CLI has to give its result. */
const INTERRUPT_GRACE_MS = 3000;
/** How long a CLI has to exit after its last event. */
const EXIT_GRACE_MS = 5000;
const MAX_STREAM_BYTES = 2 ** 30;
const MAX_STRAY_LINES = 10_000;

/** Without a place the CLI has no sandbox, and works at the worktree's own path. */
function start(options: ProcessOptions & { env: Environment }, place: Place | undefined): Promise<ProcessResult> {
  const env = worktreeEnvironment(options.cwd, options.env);
  if (!place) return runProcess({ ...options, env });
  const { own, ...mounts } = place;
  return runInView({
    ...options,
    ...mounts,
    searchPath: env.PATH,
    env: { ...(place.view.dir === options.cwd ? env : options.env), ...own },
  });
}

export interface Launch extends Cli, Pick<ProcessOptions, "args" | "cwd" | "stdin"> {
  agent: string;
  place?: Place;
  /** For a program that runs inside Espalier's sandbox, and has none of its own. */
  confinement?: Confinement;
}

/** Runs a CLI to its end, feeding `reader` as lines arrive. After an abort it rejects with the signal's reason. */
export async function streamEvents(
  request: AgentRequest,
  reader: EventReader,
  { agent, place, confinement, ...options }: Launch,
): Promise<ProcessResult> {
  const stop = new AbortController();
  const end = (): void => stop.abort();
  let cancelGrace: (() => void) | undefined;
  let cancelLingering: (() => void) | undefined;
  const interrupt = (): void => {
    if (cancelGrace) return;
    if (reader.interrupt?.()) cancelGrace = afterAwake(INTERRUPT_GRACE_MS, end);
    else end();
  };
  let usage: Usage | undefined;
  let reported: string | undefined;
  const review = (): void => {
    usage = reader.usage();
    if (reader.isHopeless?.()) end();
    else if (reader.isFinished()) cancelLingering ??= afterAwake(EXIT_GRACE_MS, end);
    else if (reader.isOverBudget()) interrupt();
    if (!usage || JSON.stringify(usage) === reported) return;
    reported = JSON.stringify(usage);
    request.onUsage?.(usage);
  };
  let strayLines = 0;
  const onLine = (line: string): void => {
    const event = parseJson(line);
    if (isRecord(event) && typeof event[reader.eventKey ?? "type"] === "string") {
      for (const progress of reader.read(event)) reportProgress(request, progress);
      review();
    } else if (++strayLines > MAX_STRAY_LINES) {
      const detail = `it printed over ${MAX_STRAY_LINES} lines that are not events, and was stopped. Check its command.`;
      throw failure(verdicts.outputTooLarge, { agent, detail, usage });
    } else reader.readStray?.(line);
  };
  let fault: { error: unknown } | undefined;
  const onTick = (): void => {
    try {
      review();
    } catch (error) {
      fault ??= { error };
      end();
    }
  };
  request.signal.throwIfAborted();
  request.signal.addEventListener("abort", interrupt);
  const poll = setInterval(onTick, POLL_MS);
  try {
    const limits = { maxBytes: MAX_STREAM_BYTES, signal: stop.signal, tag: request.processTag };
    const all = { ...options, ...limits, onLine };
    const result = await (confinement ? runConfined({ ...all, confinement }) : start(all, place));
    if (fault) throw fault.error;
    review();
    request.signal.throwIfAborted();
    return result;
  } catch (error) {
    throw fromProcessError(error, { agent, usage });
  } finally {
    clearInterval(poll);
    cancelGrace?.();
    cancelLingering?.();
    request.signal.removeEventListener("abort", interrupt);
  }
}

export type Exit = Pick<ProcessResult, "exitCode" | "stderr">;

/** How a call ended, before its schema is unwrapped. */
export type Ending =
  { output?: unknown; text?: string; stopped?: "cut_off" | "refused" } | { verdict: Verdict; detail: string };

/** A CLI that gave no terminal event. One that failed before it began has refused its options or its machine. */
export function unfinished({ exitCode, stderr }: Exit, { started }: { started: boolean }): Ending {
  const how = exitCode === null ? "it was killed" : `it exited with code ${exitCode}`;
  const isRefusal = !started && exitCode !== null && exitCode !== 0 && exitCode < 128;
  return isRefusal
    ? { verdict: verdicts.setup, detail: `${how} at start-up. If it is out of date, update it.\n${stderr}` }
    : { verdict: verdicts.crash, detail: `${how} without a result.\n${stderr}` };
}
