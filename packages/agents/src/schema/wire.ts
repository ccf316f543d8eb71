import { AgentError, type AgentRequest } from "@espalier/tool-context";
import type { ZodType } from "zod";
import { isRecord, wellFormed } from "../json.js";
import type { Dialect } from "./dialects.js";
import { allNodes, type JsonSchema, rewrite, toJsonSchema, without } from "./json-schema.js";

/** A schema as a provider takes it. */
export interface WireSchema {
  schema: JsonSchema;
  /** Turns a value of `schema` into a value of the caller's schema. */
  unwrap(value: unknown): unknown;
}

function describe(schema: ZodType): JsonSchema {
  try {
    return toJsonSchema(schema);
  } catch (cause) {
    const message = `The schema cannot be written as JSON Schema: ${(cause as Error).message}`;
    throw new AgentError({ kind: "fatal", code: "invalid_schema", message, cause });
  }
}

/** Puts the schema under the key `value` of an object. References to the root move with it. */
function wrap(root: JsonSchema): JsonSchema {
  const self = { $ref: "#/$defs/__root" };
  const isRecursive = allNodes(root).some((node) => node.$ref === "#");
  const moved = rewrite(root, (node) => (node.$ref === "#" ? { ...node, ...self } : node));
  const value = without(moved, "$defs");
  const $defs = isRecursive ? { ...moved.$defs, __root: value } : moved.$defs;
  return {
    type: "object",
    properties: { value: isRecursive ? self : value },
    required: ["value"],
    additionalProperties: false,
    ...($defs && { $defs }),
  };
}

/** Undefined when the dialect cannot express the schema. */
export function toWire(source: ZodType, dialect: Dialect): WireSchema | undefined {
  const root = describe(source);
  const wrapped = root.type !== "object" || "anyOf" in root || "allOf" in root;
  const schema = dialect(wrapped ? wrap(root) : root);
  const unwrap = (value: unknown): unknown => (wrapped && isRecord(value) && "value" in value ? value.value : value);
  return schema && { schema, unwrap };
}

/** The prompt to send. The schema goes in it when it cannot travel as `wire`. */
export const promptOf = (
  { prompt, schema }: Pick<AgentRequest, "prompt" | "schema">,
  wire: WireSchema | undefined,
): string => wellFormed(wire ? prompt : promptWithSchema(prompt, schema));

/** The prompt for an agent that takes no schema of its own. */
export const promptWithSchema = (prompt: string, schema: ZodType): string =>
  `${prompt}\n\nAnswer with only JSON that fits this schema:\n${JSON.stringify(describe(schema))}`;
