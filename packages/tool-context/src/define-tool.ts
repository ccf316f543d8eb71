import type { ZodObject, z } from "zod";
import type { TaskIdentity } from "./agent.js";

export interface ToolContext {
  runId: string;
  task: TaskIdentity;
  /** Fires when the task times out or the run stops. */
  signal: AbortSignal;
  /**
   * The same when a retry or a resume makes this call again, and different for every other call, even a second one
   * with the same arguments. Pass it to the service that you call, so that it can drop a repeat.
   */
  idempotencyKey: string;
  /** Leases the task's worktree on the first call. */
  workspace(): Promise<string>;
}

export interface ToolOptions<Input extends ZodObject, Output> {
  /** Up to 48 letters, digits, `_` and `-`. */
  name: string;
  /** Tells the model what the tool does and when to use it. */
  description: string;
  input: Input;
  /** Whether it changes anything outside the worktree. The intent is then journaled first. Default: false. */
  sideEffect?: boolean;
  /** Whether a repeat with the same `idempotencyKey` does no harm. Default: false for a side effect. */
  idempotent?: boolean;
  /** Gives JSON for the model. If it throws, the model is shown the message and the effect counts as not done. */
  execute(args: z.output<Input>, context: ToolContext): Output | Promise<Output>;
}

export type ToolDefinition<Input extends ZodObject = ZodObject, Output = unknown> = Required<
  ToolOptions<Input, Output>
>;

/** Throws a `TypeError` that lists what is wrong with the definition. */
export function defineTool<Input extends ZodObject, Output>(
  options: ToolOptions<Input, Output>,
): ToolDefinition<Input, Output> {
  const { name, description, input, sideEffect = false, idempotent = !sideEffect, execute, ...unknown } = options;
  const problems = [
    !(typeof name === "string" && /^[A-Za-z][\w-]{0,47}$/.test(name)) &&
      'name must be up to 48 letters, digits, "_" or "-"',
    !(typeof description === "string" && description.trim()) && "description must say what the tool does",
    input?._zod?.def.type !== "object" && "input must be a zod 4 object schema, such as z.object({})",
    (typeof sideEffect !== "boolean" || typeof idempotent !== "boolean") &&
      "sideEffect and idempotent must be booleans",
    sideEffect === false && idempotent === false && "idempotent: false needs sideEffect: true",
    typeof execute !== "function" && "execute must be a function",
    ...Object.keys(unknown).map((key) => `${key} is not an option`),
  ].filter(Boolean);
  if (problems.length > 0)
    throw new TypeError(`The tool ${JSON.stringify(name)} is not valid: ${problems.join("; ")}.`);
  return { name, description, input, sideEffect, idempotent, execute };
}
