import type { Agent, AgentReply } from "@espalier/tool-context";
import {
  checkShape,
  correctionSection,
  type Diagnostic,
  extractJson,
  findBreach,
  formatDiagnostic,
} from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import { type ZodType, z } from "zod";
import { callAgent } from "../engine/agent-call.js";
import type { RunContext } from "../engine/context.js";
import { type Lane, moveHead } from "../engine/lane.js";
import type { Setback } from "../engine/retry.js";
import { evaluate, type Step } from "../engine/stop.js";
import { outputOf, runTask, type TaskSpec, type Work } from "../engine/task.js";
import { EspalierError } from "../errors.js";
import type { TaskDescriptor } from "../journal/events.js";
import { parseOrRefuse, toJson } from "../parse.js";
import { callAt } from "./children.js";
import type { Prompt, RunScope, Scope, TaskProps } from "./elements.js";
import { agentChainSchema, describeSchema, functionSchema, idSchema, timeoutSchema, zodSchema } from "./props.js";
import { scopeOf } from "./scope.js";

const taskSchema = z
  .strictObject({
    id: idSchema,
    agent: agentChainSchema.optional(),
    run: functionSchema.optional(),
    children: z.custom<Prompt>().optional(),
    output: zodSchema.optional(),
    edits: z.boolean().default(false),
    timeoutMs: timeoutSchema.optional(),
    retries: z.int().min(0).max(100).optional(),
    meta: z
      .record(z.string(), z.json())
      .refine((meta) => !("trellis" in meta), "only the runtime writes meta.trellis")
      .default({}),
  })
  .refine((props) => (props.agent ? !props.run && props.children : props.run && props.children === undefined), {
    error: "give it either an agent and a prompt, or a run function",
  });

type TaskSettings = z.output<typeof taskSchema>;

export function taskSettings(props: TaskProps, place: string): TaskSettings {
  const what = typeof props.id === "string" ? `<Task id="${props.id}"> at ${place}` : place;
  return parseOrRefuse(taskSchema, props, { what, code: "invalid_workflow" });
}

function promptText(prompt: Prompt, scope: Scope): string {
  if (prompt === null || prompt === undefined || typeof prompt === "boolean") return "";
  if (typeof prompt === "function") return promptText(prompt(scope), scope);
  if (Array.isArray(prompt)) return prompt.map((part) => promptText(part, scope)).join("");
  if (typeof prompt !== "object") return String(prompt);
  throw new Error("its prompt holds an object. Turn that into text first, as with JSON.stringify.");
}

function invalid(raw: string, diagnostics: readonly Diagnostic[]): Work {
  const message = diagnostics.slice(0, 20).map(formatDiagnostic).join("\n");
  return { setback: { kind: "invalid", code: "invalid_return", message, raw } };
}

const textSchema = z.string();

function readOutput(reply: AgentReply, schema: ZodType | undefined): Work {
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
  return `${prompt}\n\nAny edits that you made are still in place. ${correctionSection(previous.raw ?? "", previous.message)}`;
}

type Job = Pick<TaskSpec, "inputs" | "agentNames" | "chain" | "prompt" | "work">;

function agentJob(run: RunContext, task: TaskSettings & { descriptor: TaskDescriptor }, scope: Scope): Job {
  const { id, agent: chain = [], output: schema, edits, descriptor } = task;
  const text = callAt(`Task "${id}"`, () => promptText(task.children, scope));
  if (text.trim() === "")
    throw new EspalierError("invalid_workflow", `Task "${id}" has no prompt. Put text inside it.`);
  return {
    chain,
    inputs: { prompt: text, schema: describeSchema(schema), edits },
    agentNames: { [`the agent of "${id}"`]: chain },
    prompt: (previous) => correction(text, previous),
    work: async (attempt, { agent, prompt = text }) => {
      const call = { descriptor, agent: agent as Agent, prompt, schema: schema ?? textSchema, edits };
      return readOutput(await callAgent(run, attempt, call), schema);
    },
  };
}

function functionJob({ run, output: schema, edits }: TaskSettings, scope: Scope): Job {
  return {
    inputs: { function: String(run), schema: describeSchema(schema), edits },
    work: async (attempt) => {
      const workspace = async (): Promise<string> => (await attempt.lease()).dir;
      const output = toJson(
        await (run as (scope: RunScope) => unknown)({ ...scope, signal: attempt.signal, workspace }),
      );
      const problem = schema?.safeParse(output).error;
      return problem
        ? { setback: { kind: "unknown", code: "invalid_return", message: z.prettifyError(problem) } }
        : { output };
    },
  };
}

export function runPlainTask(run: RunContext, lane: Lane, props: TaskProps, place: string): Step<unknown> {
  return Effect.gen(function* () {
    const task = yield* evaluate(() => taskSettings(props, place));
    const { id, meta, retries, timeoutMs = run.timeoutMs } = task;
    const descriptor: TaskDescriptor = { id, iteration: lane.iteration, kind: task.agent ? "agent" : "run", meta };
    const scope = scopeOf(lane, `Task "${id}"`);
    const job = yield* evaluate(() =>
      task.agent ? agentJob(run, { ...task, descriptor }, scope) : functionJob(task, scope),
    );
    const refuseChange = task.edits ? findBreach : undefined;
    const result = yield* runTask(run, {
      ...job,
      descriptor,
      head: lane.head,
      saveAs: id,
      refuseChange,
      retries,
      timeoutMs,
    });
    const json = yield* outputOf({ descriptor }, result);
    if (task.edits && result.change) yield* moveHead(run, lane, result.change.commit);
    lane.outputs.set(id, json);
    const { output: schema } = task;
    return schema ? yield* evaluate(() => scope.output(id, schema)) : json;
  });
}
