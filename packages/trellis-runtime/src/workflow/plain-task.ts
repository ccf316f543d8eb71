import { type Learning, learningFrom } from "@espalier/memory-core";
import type { Agent } from "@espalier/tool-context";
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
import { attempt, type Goal } from "../engine/attempt.js";
import type { AttemptScope } from "../engine/attempt-scope.js";
import { accept, addClaim, type BranchState } from "../engine/branch-state.js";
import type { RunContext } from "../engine/context.js";
import type { AttemptFailure } from "../engine/failure.js";
import { mustWait } from "../engine/memory/claims.js";
import { hasWithheld } from "../engine/secrets.js";
import { evaluate, haltFor, type Step, type Steps } from "../engine/step.js";
import { outputOf, runTask } from "../engine/task.js";
import type { AttemptResult, TaskOptions } from "../engine/task-spec.js";
import { EspalierError } from "../errors.js";
import { keyOf, type TaskResult } from "../journal/events.js";
import { toBoundedJson, toJson } from "../parse.js";
import { describeSchema } from "../schemas.js";
import { CacheSlot } from "./cache.js";
import { callAt } from "./children.js";
import type { RunScope } from "./elements.js";
import { holds, promptText, scopeOf } from "./scope.js";
import type { TaskSettings } from "./settings.js";

function invalid(raw: string, diagnostics: readonly Diagnostic[]): AttemptResult {
  const message = diagnostics.slice(0, 20).map(formatDiagnostic).join("\n");
  return { failure: { kind: "invalid", code: "invalid_return", message, raw } };
}

const textSchema = z.string();

function readOutput(reply: RawReply, schema: ZodType | undefined): AttemptResult {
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

function correction(prompt: string, previous: AttemptFailure | undefined): string {
  if (previous?.kind !== "invalid") return prompt;
  return `${prompt}\n\n${correctionSection(previous.raw ?? "", previous.message)}`;
}

/** A task that is ready to run, and its place in the output cache if it has one. */
interface PreparedTask {
  result: Step<TaskResult>;
  cache?: CacheSlot;
  /** Only an agent has something to teach. */
  learning?(result: TaskResult): Learning;
}

/** What a task's schema adds to its fingerprint. Describing a schema can run the workflow's own code. */
const schemaInput = ({ id, output }: TaskSettings): unknown =>
  callAt(`The output schema of task "${id}"`, () => describeSchema(output));

async function cachedResult(
  cache: CacheSlot,
  { id, output: schema }: TaskSettings,
): Promise<AttemptResult | undefined> {
  const hit = await cache.read();
  // A refinement of the schema is not in the cache's key.
  const fits = () => !schema || schema.safeParse(hit?.output).success;
  return hit && callAt(`The output schema of task "${id}"`, fits) ? hit : undefined;
}

function agentTask(
  run: RunContext,
  state: BranchState,
  task: TaskSettings & { agent: readonly Agent[] },
  options: TaskOptions,
): PreparedTask {
  const { id, agent, output: schema, edits, descriptor, tools } = task;
  const scope = scopeOf(state, `Task "${id}"`, { writesText: true });
  const text = callAt(`Task "${id}"`, () => promptText(task.children, scope));
  if (text.trim() === "")
    throw new EspalierError("invalid_workflow", `Task "${id}" has no prompt. Put text inside it.`);
  const toolNames = tools.length > 0 ? tools.map(({ name }) => name) : undefined;
  const inputs = { prompt: text, schema: schemaInput(task), edits: edits || undefined, tools: toolNames };
  const cache = CacheSlot.for(run, task, { prompt: text, head: state.head });
  const learning = ({ output, change }: TaskResult): Learning => ({
    goal: text,
    ...learningFrom(output),
    files: edits ? change?.files.map((file) => file.path) : undefined,
  });
  const isAtOnce = descriptor.memoryConfig && !mustWait({ edits, head: state.head });
  const goal: Goal = {
    ...options,
    inputs,
    agentNames: { [`the agent of "${id}"`]: agent },
    text,
    prompt: (previous) => correction(text, previous),
    schema: schema ?? textSchema,
    edits,
    tools: () => tools,
    toolsReadFiles: tools.length > 0,
    read: (reply) => readOutput(reply, schema),
    shortcut: cache && (() => cachedResult(cache, task)),
    digest: (result) => (isAtOnce ? run.memory.digest(descriptor, learning(result)) : undefined),
  };
  return { result: attempt(run, agent, goal, state), cache, learning };
}

async function callFunction(state: BranchState, task: TaskSettings, attempt: AttemptScope): Promise<AttemptResult> {
  const workspace = async (): Promise<string> => (await attempt.lease()).dir;
  const scope: RunScope = { signal: attempt.signal, workspace, ...scopeOf(state, `Task "${task.id}"`) };
  const run = task.run as (scope: RunScope) => unknown;
  const output = toBoundedJson(await run(scope), "The task's output");
  const problem = task.output?.safeParse(output).error;
  if (!problem) return { output };
  const message = z.prettifyError({ issues: problem.issues.slice(0, 20) });
  // An `invalid` failure would get a correction, which only an agent can make.
  return { failure: { kind: "unknown", code: "invalid_return", message } };
}

const skip = async (): Promise<AttemptResult> => ({ status: "skipped" });

function prepare(
  run: RunContext,
  state: BranchState,
  task: TaskSettings,
  { place, chained }: { place: string; chained: boolean },
): PreparedTask {
  const { id, descriptor, agent, edits, retries, timeoutMs = run.timeoutMs } = task;
  const options: TaskOptions = {
    descriptor,
    place,
    head: state.head,
    saveAs: id,
    refuseChange: edits ? (change) => findBreach(change, { protectedPaths: run.protectedPaths }) : undefined,
    failureIsHandled: task.continueOnFail,
    retries,
    timeoutMs,
  };
  // Nothing of a skipped task is evaluated, since its prompt may read an output that is not there.
  if (holds(task.skipIf, state, `The skipIf of task "${id}"`))
    return { result: runTask(run, { inputs: { skipIf: true }, shortcut: skip, work: skip, chained, ...options }) };
  if (agent) return agentTask(run, state, { ...task, agent }, options);
  const inputs = { function: String(task.run), schema: schemaInput(task), edits: edits || undefined };
  return { result: runTask(run, { inputs, work: (scope) => callFunction(state, task, scope), chained, ...options }) };
}

function whyNoOutput({ status, error }: TaskResult, { continueOnFail }: TaskSettings): string | undefined {
  if (status === "skipped") return "was skipped";
  // Running out of budget is not the task's own failure: it stops the run, which more budget can then resume.
  return continueOnFail && error && error.code !== "budget_exhausted" ? `failed (${error.message})` : undefined;
}

export const runPlainTask = Effect.fnUntraced(function* (
  run: RunContext,
  state: BranchState,
  task: TaskSettings,
  at: { place: string; chained: boolean },
): Steps<unknown> {
  const { id, descriptor, output: schema } = task;
  const { result: running, cache, learning } = yield* evaluate(() => prepare(run, state, task, at));
  const result = yield* running;
  const absent = whyNoOutput(result, task);
  if (absent) {
    state.outputs.set(id, { absent });
    return null;
  }
  const json = yield* outputOf({ descriptor }, result);
  if (cache && !result.cached && !run.dryReplay) {
    const replayed = run.history.finished.has(keyOf(descriptor));
    yield* Effect.tryPromise({ try: () => (replayed ? cache.restore(result) : cache.write(result)), catch: haltFor });
  }
  if (learning && descriptor.memoryConfig) {
    const { edits } = task;
    const commit = (edits && result.change?.commit) || state.head;
    const waits = mustWait({ edits, head: state.head });
    addClaim(run, state, { descriptor, commit, learning: learning(result), edits, waits }, result);
  }
  if (task.edits && result.change) yield* accept(run, state, { ...result, commit: result.change.commit });
  state.outputs.set(id, { json });
  // This may become the run's output, which holds no secret. The schema has passed the real value.
  if (!schema || hasWithheld(json)) return json;
  return yield* evaluate(() => scopeOf(state, at.place).output(id, schema));
});
