import { learningFrom } from "@espalier/memory-core";
import {
  checkShape,
  correctionSection,
  type Diagnostic,
  extractJson,
  findBreach,
  formatDiagnostic,
  type RawReply,
} from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import { type ZodType, z } from "zod";
import { callAgent } from "../engine/agent-call.js";
import type { RunContext } from "../engine/context.js";
import { type Lane, moveHead } from "../engine/lane.js";
import type { Setback } from "../engine/retry.js";
import { evaluate, type Steps, stopFor } from "../engine/stop.js";
import { outputOf, runTask } from "../engine/task.js";
import type { TaskSpec, Work } from "../engine/task-spec.js";
import { EspalierError } from "../errors.js";
import { keyOf, type TaskResult } from "../journal/events.js";
import { holdDigest } from "../memory/held.js";
import { toBoundedJson, toJson } from "../parse.js";
import { CacheSlot } from "./cache.js";
import { callAt } from "./children.js";
import type { RunScope } from "./elements.js";
import { describeSchema } from "./props.js";
import { holds, promptText, scopeOf } from "./scope.js";
import type { TaskSettings } from "./settings.js";

function invalid(raw: string, diagnostics: readonly Diagnostic[]): Work {
  const message = diagnostics.slice(0, 20).map(formatDiagnostic).join("\n");
  return { setback: { kind: "invalid", code: "invalid_return", message, raw } };
}

const textSchema = z.string();

function readOutput(reply: RawReply, schema: ZodType | undefined): Work {
  const described = describeSchema(schema ?? textSchema) as { type?: string; properties?: object };
  const whole = reply.output ?? (reply.stopped ? undefined : reply.text);
  const wantsText = described.type === "string" && whole !== undefined;
  const found = wantsText
    ? { ok: true as const, value: whole }
    : extractJson(reply, { keys: Object.keys(described.properties ?? {}), array: described.type === "array" });
  if (!found.ok) return invalid(found.raw, [found.diagnostic]);
  const shaped = checkShape(schema ?? z.unknown(), toJson(found.value));
  return shaped.ok ? { output: shaped.json } : invalid(JSON.stringify(found.value), shaped.diagnostics);
}

function correction(prompt: string, previous: Setback | undefined): string {
  if (previous?.kind !== "invalid") return prompt;
  return `${prompt}\n\n${correctionSection(previous.raw ?? "", previous.message)}`;
}

type Job = Pick<TaskSpec, "inputs" | "agentNames" | "call" | "shortcut" | "work" | "digest"> & { cache?: CacheSlot };

function agentJob(run: RunContext, lane: Lane, task: TaskSettings): Job {
  const { id, agent: chain = [], output: schema, edits, descriptor, tools } = task;
  const goal = callAt(`Task "${id}"`, () => promptText(task.children, scopeOf(lane, `Task "${id}"`)));
  if (goal.trim() === "")
    throw new EspalierError("invalid_workflow", `Task "${id}" has no prompt. Put text inside it.`);
  const cache = CacheSlot.for(run, task, { prompt: goal, head: lane.head });
  return {
    cache,
    inputs: {
      prompt: goal,
      schema: describeSchema(schema),
      edits: edits || undefined,
      tools: tools.length > 0 ? tools.map(({ name }) => name) : undefined,
    },
    agentNames: { [`the agent of "${id}"`]: chain },
    call: { chain, goal, width: lane.width, prompt: (previous) => correction(goal, previous) },
    // A refinement of the schema is not in the key.
    shortcut:
      cache &&
      (() => cache.read().then((hit) => (hit && (!schema || schema.safeParse(hit.output).success) ? hit : undefined))),
    work: async (attempt) =>
      readOutput(await callAgent(run, attempt, { descriptor, schema: schema ?? textSchema, edits, tools }), schema),
    digest: ({ output, change }) => {
      if (descriptor.memoryConfig?.retain !== "on-complete") return undefined;
      const files = edits ? change?.files.map((file) => file.path) : undefined;
      const parcel = run.memory.digest(descriptor, { goal, ...learningFrom(output), files });
      return parcel && { ...parcel, held: files !== undefined && !lane.trunk };
    },
  };
}

function functionJob(lane: Lane, { id, run, output: schema, edits }: TaskSettings): Job {
  return {
    inputs: { function: String(run), schema: describeSchema(schema), edits: edits || undefined },
    work: async (attempt) => {
      const workspace = async (): Promise<string> => (await attempt.lease()).dir;
      const scope: RunScope = { signal: attempt.signal, workspace, ...scopeOf(lane, `Task "${id}"`) };
      const output = toBoundedJson(await (run as (scope: RunScope) => unknown)(scope), "The task's output");
      const problem = schema?.safeParse(output).error;
      return problem
        ? {
            setback: {
              kind: "unknown",
              code: "invalid_return",
              message: z.prettifyError({ issues: problem.issues.slice(0, 20) }),
            },
          }
        : { output };
    },
  };
}

/** Nothing of a skipped task is evaluated, since its prompt may read an output that is not there. */
const skip = async (): Promise<Work> => ({ status: "skipped" });
const skippedJob: Job = { inputs: { skipIf: true }, shortcut: skip, work: skip };

function jobFor(run: RunContext, lane: Lane, task: TaskSettings): Job {
  if (holds(task.skipIf, lane, `The skipIf of task "${task.id}"`)) return skippedJob;
  return task.agent ? agentJob(run, lane, task) : functionJob(lane, task);
}

function whyNoOutput({ status, error }: TaskResult, { continueOnFail }: TaskSettings): string | undefined {
  if (status === "skipped") return "was skipped";
  // Running out of budget is not the task's own failure: it stops the run, which more budget can then resume.
  return continueOnFail && error && error.code !== "budget_exhausted" ? `failed (${error.message})` : undefined;
}

export const runPlainTask = Effect.fnUntraced(function* (
  run: RunContext,
  lane: Lane,
  task: TaskSettings,
  { place, chained }: { place: string; chained: boolean },
): Steps<unknown> {
  const { id, descriptor, retries, output: schema, timeoutMs = run.timeoutMs } = task;
  const { cache, ...job } = yield* evaluate(() => jobFor(run, lane, task));
  const result = yield* runTask(run, {
    descriptor,
    ...job,
    place,
    chained,
    head: lane.head,
    saveAs: id,
    refuseChange: task.edits ? (change) => findBreach(change, { protectedPaths: run.protectedPaths }) : undefined,
    failureIsHandled: task.continueOnFail,
    retries,
    timeoutMs,
  });
  const absent = whyNoOutput(result, task);
  if (absent) {
    lane.outputs.set(id, { absent });
    return null;
  }
  const json = yield* outputOf({ descriptor }, result);
  if (cache && !result.cached && !run.rehearsal) {
    const replayed = run.history.finished.has(keyOf(descriptor));
    yield* Effect.tryPromise({ try: () => (replayed ? cache.restore(result) : cache.write(result)), catch: stopFor });
  }
  holdDigest(lane, descriptor, result);
  if (task.edits && result.change) yield* moveHead(run, lane, result.change.commit);
  lane.outputs.set(id, { json });
  return schema ? yield* evaluate(() => scopeOf(lane, place).output(id, schema)) : json;
});
