// The runtime as Effects and Layers. The services hold the same objects that the promise API takes as options.

import type { MemoryStore } from "@espalier/memory-core";
import { openWorkspace } from "@espalier/workspace";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import type { ZodType, z } from "zod";
import { EspalierError, type EspalierErrorCode, messageOf } from "./errors.js";
import type { Journal } from "./journal/journal.js";
import { type RunReport, readRun as read } from "./journal/projection.js";
import { cancelRun as cancel } from "./run/control.js";
import type { DriveOptions, ResumeOptions, RunOptions, RunResult } from "./run/options.js";
import { resumeWorkflow as resume } from "./run/resume.js";
import { runWorkflow as run } from "./run/run.js";
import type { Workflow } from "./workflow/define.js";

function attempt<Value>(code: EspalierErrorCode, work: () => Promise<Value>): Effect.Effect<Value, EspalierError> {
  return Effect.tryPromise({
    try: work,
    catch: (cause) => (cause instanceof EspalierError ? cause : new EspalierError(code, messageOf(cause), { cause })),
  });
}

const closing = <Resource extends { close(): Promise<void> }>(open: Effect.Effect<Resource, EspalierError>) =>
  Effect.acquireRelease(open, (resource) => Effect.promise(() => resource.close()));

export class JournalService extends Context.Service<JournalService, Journal>()("@espalier/JournalService") {
  /** It is closed with the layer's scope. */
  static sqlite(options: { path: string }): Layer.Layer<JournalService, EspalierError> {
    const open = async (): Promise<Journal> => (await import("./sqlite.js")).openSqliteJournal(options);
    return Layer.effect(JournalService, closing(attempt("journal_unusable", open)));
  }

  /** It is closed with the layer's scope. */
  static postgres(options: { url: string }): Layer.Layer<JournalService, EspalierError> {
    const open = async (): Promise<Journal> => (await import("./postgres.js")).openPostgresJournal(options);
    return Layer.effect(JournalService, closing(attempt("journal_unusable", open)));
  }
}

/** Optional. Without it, runs use git worktrees in their `stateDir`. */
export class WorkspaceService extends Context.Service<
  WorkspaceService,
  { open: NonNullable<DriveOptions["openWorkspace"]> }
>()("@espalier/WorkspaceService") {
  static git({ stateDir }: { stateDir: string }): Layer.Layer<WorkspaceService> {
    return Layer.succeed(WorkspaceService, { open: (options) => openWorkspace({ ...options, stateDir }) });
  }
}

/** Optional. Without it, runs use the default store. */
export class MemoryService extends Context.Service<MemoryService, MemoryStore>()("@espalier/MemoryService") {
  /** It is closed with the layer's scope. */
  static sqlite(options: { path: string }): Layer.Layer<MemoryService, EspalierError> {
    const open = async (): Promise<MemoryStore> =>
      (await import("@espalier/memory-core/sqlite")).openSqliteMemoryStore(options);
    return Layer.effect(MemoryService, closing(attempt("invalid_options", open)));
  }

  /** It is closed with the layer's scope. */
  static postgres(options: { url: string }): Layer.Layer<MemoryService, EspalierError> {
    const open = async (): Promise<MemoryStore> =>
      (await import("@espalier/memory-core/postgres")).openPostgresMemoryStore(options);
    return Layer.effect(MemoryService, closing(attempt("invalid_options", open)));
  }
}

type Provided = "journal" | "openWorkspace" | "memoryStore" | "clock" | "interrupt";

/** The run goes by the fiber's clock. Interrupting the fiber interrupts the run, and waits until it has stopped. */
function driven<Value>(
  start: (provided: Pick<DriveOptions, Provided>) => Promise<Value>,
): Effect.Effect<Value, EspalierError, JournalService> {
  return Effect.gen(function* () {
    const journal = yield* JournalService;
    const workspace = Option.getOrUndefined(yield* Effect.serviceOption(WorkspaceService));
    const memoryStore = Option.getOrUndefined(yield* Effect.serviceOption(MemoryService));
    const time = yield* Effect.clockWith(Effect.succeed);
    const runHere = Effect.runPromiseWith(yield* Effect.context());
    const clock = {
      now: () => time.currentTimeMillisUnsafe(),
      sleep: (ms: number, signal: AbortSignal) => runHere(Effect.sleep(ms), { signal }),
    };
    return yield* Effect.callback<Value, EspalierError>((settle) => {
      const stop = new AbortController();
      const running = start({ journal, memoryStore, openWorkspace: workspace?.open, clock, interrupt: stop.signal });
      const ended = running.catch(() => {}).then(() => settle(attempt("invalid_options", () => running)));
      return Effect.promise(() => {
        stop.abort();
        return ended;
      });
    });
  });
}

export function runWorkflow<Input extends ZodType, Output extends ZodType>(
  workflow: Workflow<Input, Output>,
  options: Omit<RunOptions<z.input<Input>>, Provided> = {},
): Effect.Effect<RunResult<z.output<Output>>, EspalierError, JournalService> {
  return driven((provided) => run(workflow, { ...options, ...provided }));
}

export function resumeWorkflow<Output extends ZodType>(
  workflow: Workflow<ZodType, Output>,
  options: Omit<ResumeOptions, Provided>,
): Effect.Effect<RunResult<z.output<Output>>, EspalierError, JournalService> {
  return driven((provided) => resume(workflow, { ...options, ...provided }));
}

export function cancelRun(
  runId: string,
  options: Pick<DriveOptions, "cwd" | "stateDir"> = {},
): Effect.Effect<RunResult["status"], EspalierError, JournalService> {
  return driven(({ journal, openWorkspace }) => cancel(runId, { ...options, journal, openWorkspace }));
}

export function readRun(runId: string): Effect.Effect<RunReport, EspalierError, JournalService> {
  return JournalService.use((journal) => attempt("journal_unusable", () => read(journal, runId)));
}
