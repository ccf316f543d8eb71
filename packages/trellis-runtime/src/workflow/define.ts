import { type ZodType, z } from "zod";
import { EspalierError } from "../errors.js";
import type { TaskDescriptor } from "../journal/events.js";
import { parseOrRefuse, toJson } from "../parse.js";
import { functionSchema, zodSchema } from "../schemas.js";
import { callAt } from "./children.js";
import type { Children } from "./elements.js";
import { type GraphNode, StaticWalk } from "./graph.js";

export interface WorkflowContext<Input> {
  input: Input;
  runId: string;
}

export interface WorkflowOptions<Input extends ZodType, Output extends ZodType> {
  name: string;
  description?: string;
  /** Without one, any JSON is accepted. */
  input?: Input;
  /** What the last step must give. It types the run's `output`. */
  output?: Output;
  /** `trellis` gives its runs the Trellis view of the UI, and its launcher the fields of the built-in workflow. */
  view?: "trellis";
}

export interface Workflow<Input extends ZodType = ZodType, Output extends ZodType = ZodType>
  extends WorkflowOptions<Input, Output> {
  /** It is called again on a resume, so it must have no effects. */
  build(context: WorkflowContext<z.output<Input>>): Children;
}

const workflowSchema = z.strictObject({
  name: z.string().min(1),
  description: z.string().optional(),
  input: zodSchema.optional(),
  output: zodSchema.optional(),
  view: z.literal("trellis").optional(),
  build: functionSchema,
});

export function defineWorkflow<Input extends ZodType = ZodType, Output extends ZodType = ZodType>(
  options: WorkflowOptions<Input, Output>,
  build: Workflow<Input>["build"],
): Workflow<Input, Output> {
  const workflow = { ...options, build };
  parseOrRefuse(workflowSchema, workflow, { what: "The workflow", code: "invalid_workflow" });
  return workflow;
}

export function isWorkflow(value: unknown): value is Workflow {
  return workflowSchema.safeParse(value).success;
}

export function requireWorkflow(workflow: unknown): void {
  if (!isWorkflow(workflow))
    throw new EspalierError("invalid_workflow", "That is not a workflow. Make one with defineWorkflow.");
}

/** `input` is JSON, as it is stored. */
export function buildTree(workflow: Workflow, { input: given, runId }: WorkflowContext<unknown>): Children {
  const what = `The input of the workflow "${workflow.name}"`;
  const json = structuredClone(given);
  const input = workflow.input ? parseOrRefuse(workflow.input, json, { what, code: "invalid_input" }) : json;
  return callAt(`The workflow "${workflow.name}"`, () => workflow.build({ input, runId }));
}

export interface Graph {
  workflow: string;
  root: GraphNode;
  /** The descriptors in `root`, in order. */
  tasks: TaskDescriptor[];
}

function descriptorsIn(node: GraphNode): TaskDescriptor[] {
  if (node.kind === "task") return [node.descriptor];
  return node.kind === "dynamic" ? [] : node.children.flatMap(descriptorsIn);
}

/** The workflow's shape. It calls components and function children, but no agent, `run` or git, and stores nothing. */
export function extractGraph<Input extends ZodType>(
  workflow: Workflow<Input>,
  options: { input?: z.input<Input> } = {},
): Graph {
  requireWorkflow(workflow);
  const tree = buildTree(workflow as Workflow, { input: toJson(options.input ?? {}), runId: "graph" });
  const { graph } = new StaticWalk(tree, workflow.name);
  return { workflow: workflow.name, root: graph, tasks: descriptorsIn(graph) };
}
