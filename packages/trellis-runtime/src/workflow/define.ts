import { type ZodType, z } from "zod";
import { parseOrRefuse } from "../parse.js";
import type { Children } from "./elements.js";
import { functionSchema, zodSchema } from "./props.js";

export interface WorkflowContext<Input> {
  input: Input;
  runId: string;
}

export interface WorkflowOptions<Schema extends ZodType> {
  name: string;
  description?: string;
  /** Without one, any JSON is accepted. */
  input?: Schema;
}

export interface Workflow<Schema extends ZodType = ZodType> extends WorkflowOptions<Schema> {
  /** It is called again on a resume, so it must have no effects. */
  build(context: WorkflowContext<z.output<Schema>>): Children;
}

const workflowSchema = z.strictObject({
  name: z.string().min(1),
  description: z.string().optional(),
  input: zodSchema.optional(),
  build: functionSchema,
});

export function defineWorkflow<Schema extends ZodType = ZodType>(
  options: WorkflowOptions<Schema>,
  build: Workflow<Schema>["build"],
): Workflow<Schema> {
  const workflow = { ...options, build };
  parseOrRefuse(workflowSchema, workflow, { what: "The workflow", code: "invalid_workflow" });
  return workflow;
}

export function isWorkflow(value: unknown): value is Workflow {
  return workflowSchema.safeParse(value).success;
}
