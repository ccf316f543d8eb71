import { AgentError, type Tool } from "@espalier/tool-context";
import { type ZodType, z } from "zod";
import { isRecord } from "../json.js";
import { plainTool } from "../schema/dialects.js";
import type { JsonSchema } from "../schema/json-schema.js";
import { promptWithSchema, toWire } from "../schema/wire.js";

/** A mistake that the model can correct. Its message becomes the tool's result. */
export class ToolProblem extends Error {}

export interface ToolResult {
  text: string;
  isError: boolean;
}

export const TASK_ENDED: ToolResult = { text: "The task has ended.", isError: true };

/** A tool as a model is shown it. */
export interface DeclaredTool {
  description: string;
  /** Its root is always an object. */
  schema: JsonSchema;
  /** Turns a value of `schema` into the tool's input. */
  unwrap(input: unknown): unknown;
}

export function declareTool({ description, input }: Pick<Tool, "description" | "input">): DeclaredTool {
  const wire = toWire(input, plainTool);
  if (wire) return { description, ...wire };
  return {
    description: promptWithSchema(`${description}\nIts input goes in "value".`, input),
    schema: { type: "object", properties: { value: {} }, required: ["value"] },
    unwrap: (value) => (isRecord(value) ? value.value : value),
  };
}

/** Providers allow a name 64 characters, and adapters need the rest for a prefix. */
export function checkToolNames(tools: Record<string, Tool>): void {
  const name = Object.keys(tools).find((name) => !/^[\w-]{1,48}$/.test(name));
  if (name === undefined) return;
  const message = `A tool cannot be named "${name}". Use up to 48 letters, digits, _ or -.`;
  throw new AgentError({ kind: "fatal", code: "invalid_tool", message });
}

export async function parseInput(schema: ZodType, input: unknown): Promise<unknown> {
  const { data, error } = await schema.safeParseAsync(input);
  if (error) throw new ToolProblem(z.prettifyError(error));
  return data;
}

/**
 * Gives the result as text, or throws a `ToolProblem`. The tool gets its input as the model wrote it, once that is
 * known to be valid, so no transform runs on it twice.
 */
export async function runTaskTool(tool: Tool, input: unknown): Promise<string> {
  try {
    await parseInput(tool.input, input);
    const result = await tool.execute(input);
    return typeof result === "string" ? result : (JSON.stringify(result) ?? "Done.");
  } catch (error) {
    throw new ToolProblem(error instanceof Error ? error.message : String(error));
  }
}

/** Keeps the start and, since failures are reported last, more of the end. */
function capped(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  const [head, tail] = [maxLength / 4, (maxLength * 3) / 4 - 100];
  return `${text.slice(0, head)}\n[${text.length - head - tail} characters left out]\n${text.slice(-tail)}`;
}

/** A result that a provider takes, which an empty one is not. */
export const toolResult = (
  text: string,
  { isError, maxLength }: { isError: boolean; maxLength: number },
): ToolResult => ({
  // A copy, since a part of a string keeps all of it in memory. It also mends a surrogate pair that the cut split.
  text: Buffer.from(capped(text, maxLength)).toString() || (isError ? "It failed." : "[empty]"),
  isError,
});
