// The runtime as Effects and Layers. The services hold the same objects that the promise API takes as options.
//
// This file imports the user's copy of Effect, while the engine runs on a copy that is bundled with it. So no Effect
// crosses from here into the engine: a run is one promise, and it is handed the fiber's clock and interruption.

import type { MemoryStore } from "@espalier/memory-core";
import { openWorkspace, WorkspaceError } from "@espalier/workspace";
import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import type { ZodType, z } from "zod";
import { projectNumberIn } from "./engine/memory/default-store.js";
import { EspalierError, type EspalierErrorCode, messageOf } from "./errors.js";
import type { Journal } from "./journal/journal.js";
import type { PostgresJournalOptions } from "./journal/postgres/journal.js";
import { cancelRun as cancel } from "./run/control.js";
import type { DriveOptions, ResumeOptions, RunOptions, RunResult } from "./run/options.js";
import { resumeWorkflow as resume } from "./run/resume.js";
import { runWorkflow as run } from "./run/run.js";
import { type RunReport, readRun as read } from "./view/projection.js";
import type { Workflow } from "./workflow/define.js";

/** Whatever goes wrong in opening or reading a store is for the caller to mend. */
function refusingAs<Value>(code: EspalierErrorCode, work: () => Promise<Value>): Effect.Effect<Value, EspalierError> {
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
    return Layer.effect(JournalService, closing(refusingAs("journal_unusable", open)));
  }

  /** It is closed with the layer's scope. */
  static postgres(options: PostgresJournalOptions): Layer.Layer<JournalService, EspalierError> {
    const open = async (): Promise<Journal> => (await import("./postgres.js")).openPostgresJournal(options);
    return Layer.effect(JournalService, closing(refusingAs("journal_unusable", open)));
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
    return Layer.effect(MemoryService, closing(refusingAs("invalid_options", open)));
  }

  /** It is closed with the layer's scope. */
  static postgres(options: PostgresJournalOptions): Layer.Layer<MemoryService, EspalierError> {
    const open = async (): Promise<MemoryStore> => {
      const { openPostgresMemoryStore } = await import("@espalier/memory-core/postgres");
      return openPostgresMemoryStore({ url: options.url, project: await projectNumberIn(options) });
    };
    return Layer.effect(MemoryService, closing(refusingAs("invalid_options", open)));
  }
}

type Provided = "journal" | "openWorkspace" | "memoryStore" | "clock" | "interrupt";

/** A refusal is a typed failure. Any other error is the runtime's own fault, and so a defect. */
function failOrDie(cause: unknown): Effect.Effect<never, EspalierError> {
  if (cause instanceof WorkspaceError)
    return Effect.fail(new EspalierError("workspace_unavailable", cause.message, { cause }));
  return cause instanceof EspalierError ? Effect.fail(cause) : Effect.die(cause);
}

/** The run goes by the fiber's clock. Interrupting the fiber interrupts the run, and waits until it has stopped. */
const withServices = Effect.fnUntraced(function* <Value>(
  start: (provided: Pick<DriveOptions, Provided>) => Promise<Value>,
): Effect.gen.Return<Value, EspalierError, JournalService> {
  const journal = yield* JournalService;
  const workspace = Option.getOrUndefined(yield* Effect.serviceOption(WorkspaceService));
  const memoryStore = Option.getOrUndefined(yield* Effect.serviceOption(MemoryService));
  const time = yield* Clock.Clock;
  const runHere = Effect.runPromiseWith(yield* Effect.context());
  const clock = {
    now: () => time.currentTimeMillisUnsafe(),
    sleep: (ms: number, signal: AbortSignal) => runHere(Effect.sleep(ms), { signal }),
  };
  return yield* Effect.callback<Value, EspalierError>((resume, interrupt) => {
    const ended = start({ journal, memoryStore, openWorkspace: workspace?.open, clock, interrupt })
      .then(Effect.succeed, failOrDie)
      .then(resume);
    return Effect.promise(() => ended);
  });
});

export function runWorkflow<Input extends ZodType, Output extends ZodType>(
  workflow: Workflow<Input, Output>,
  options: Omit<RunOptions<z.input<Input>>, Provided> = {},
): Effect.Effect<RunResult<z.output<Output>>, EspalierError, JournalService> {
  return withServices((provided) => run(workflow, { ...options, ...provided }));
}

export function resumeWorkflow<Output extends ZodType>(
  workflow: Workflow<ZodType, Output>,
  options: Omit<ResumeOptions, Provided>,
): Effect.Effect<RunResult<z.output<Output>>, EspalierError, JournalService> {
  return withServices((provided) => resume(workflow, { ...options, ...provided }));
}

export function cancelRun(
  runId: string,
  options: Pick<DriveOptions, "cwd" | "stateDir"> = {},
): Effect.Effect<RunResult["status"], EspalierError, JournalService> {
  return withServices(({ journal, openWorkspace }) => cancel(runId, { ...options, journal, openWorkspace }));
}

export function readRun(runId: string): Effect.Effect<RunReport, EspalierError, JournalService> {
  return JournalService.use((journal) => refusingAs("journal_unusable", () => read(journal, runId)));
}
