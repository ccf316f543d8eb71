// Which parts of a workflow's input the browser may set.

import { z } from "zod";
import { Refusal, type UiOptions } from "./options.js";
import { budget, checked, words } from "./requests.js";
import type { InputField, LaunchForm } from "./wire.js";

export const launchRequest = z.strictObject({
  input: z.json(),
  maxConcurrency: z.int().min(1).max(1e6).meta({ title: "The concurrency" }),
  budget: budget.default({}),
  approvePlans: z.boolean().default(false),
});
export type LaunchRequest = z.output<typeof launchRequest>;

export const solveRequest = z.strictObject({
  prompt: words(200_000).meta({ title: "The request" }),
  budget: budget.default({}),
});
export type SolveRequest = z.output<typeof solveRequest>;

type Described = NonNullable<UiOptions["workflow"]>;
type JsonSchema = z.core.JSONSchema.JSONSchema;

/** These grant authority, so only the project may set them, even where an input schema has them. */
const reserved = new Set(["checks", "agents", "criticalExecutionPolicy", "allowTestChanges"]);

function shapeOf({ input }: Described): JsonSchema | undefined {
  const schema = input && z.toJSONSchema(input, { io: "input", unrepresentable: "any" });
  return schema?.type === "object" && schema.properties ? schema : undefined;
}

function kindOf({ type, enum: choices }: JsonSchema): InputField["kind"] {
  if (type === "string") return choices ? "choice" : "text";
  return type === "integer" || type === "number" || type === "boolean" ? type : "json";
}

function fieldsOf(workflow: Described): InputField[] | undefined {
  const shape = shapeOf(workflow);
  if (!shape) return undefined;
  return Object.entries(shape.properties as Record<string, JsonSchema>).map(([name, schema]) => ({
    name,
    kind: kindOf(schema),
    required: shape.required?.includes(name) ?? false,
    description: schema.description,
    choices: schema.enum?.map(String),
    min: schema.minimum,
    max: schema.maximum,
    default: schema.default,
  }));
}

export function launcherFor(workflow: Described): LaunchForm {
  const fields = fieldsOf(workflow);
  const cap = fields?.find(({ name }) => name === "maxConcurrency");
  return {
    fields: fields?.filter((field) => field !== cap && !reserved.has(field.name)),
    concurrency: { default: typeof cap?.default === "number" ? cap.default : 4, max: cap?.max },
  };
}

/** The request as it is launched: its one concurrency value is also the input's, if the input has one. */
export function admitLaunch(workflow: Described, request: LaunchRequest): LaunchRequest {
  const { input: given, maxConcurrency } = request;
  const record = typeof given === "object" && given !== null && !Array.isArray(given) ? given : undefined;
  const claimed = Object.keys(record ?? {}).find((name) => reserved.has(name));
  if (claimed) throw new Refusal(`The page cannot set ${claimed}. Set it in the project's config.`, 400);
  if (request.approvePlans && workflow.view !== "trellis")
    throw new Refusal("Only the Trellis view can ask for plan approval.", 400);
  const hasCap = fieldsOf(workflow)?.some(({ name }) => name === "maxConcurrency");
  const input = record && hasCap ? { ...record, maxConcurrency } : given;
  if (workflow.input) checked(workflow.input, input);
  return { ...request, input };
}
