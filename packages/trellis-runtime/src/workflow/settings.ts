// The props of each element but Trellis, checked and with their defaults filled in.

import type { MemoryConfig, MemoryPolicy } from "@espalier/memory-core";
import { defineTool, type ToolDefinition } from "@espalier/tool-context";
import { type ZodType, z } from "zod";
import { type Enclosing, keyIn } from "../engine/branch-state.js";
import { EspalierError } from "../errors.js";
import type { TaskDescriptor } from "../journal/events.js";
import { parseOrRefuse } from "../parse.js";
import { agentChainSchema, functionSchema, idSchema, timeoutSchema, zodSchema } from "../schemas.js";
import { callAt, memoryAt } from "./children.js";
import type { Children, Condition, Prompt, Scope, TaskProps } from "./elements.js";

const children = z.custom<Children>().optional();
const condition = z.custom<Condition>((value) => typeof value === "boolean" || typeof value === "function", {
  error: "expected true, false or a function of the scope",
});

const containers = {
  sequence: z.strictObject({ children }),
  parallel: z.strictObject({ children, maxConcurrency: z.int().min(1).optional() }),
  // biome-ignore lint/suspicious/noThenProperty: this is the shape of the props, and is never awaited.
  branch: z.strictObject({ if: condition, then: children, else: children }),
  approval: z.strictObject({
    id: idSchema,
    children: z.custom<Prompt>(Boolean, "expected a message that says what is to be approved"),
    onReject: z.enum(["fail", "continue"]).optional(),
  }),
  loop: z
    .strictObject({
      children,
      maxIterations: z.int({ error: "expected a whole number: every loop is bounded" }).min(1),
      until: z
        .custom<(scope: Scope) => boolean>((value) => typeof value === "function", {
          error: "expected a function of the scope",
        })
        .optional(),
      onMaxIterations: z.enum(["fail", "continue"]).optional(),
    })
    .refine((props) => props.until || !props.onMaxIterations, "onMaxIterations needs until"),
};

export function containerSettings<Kind extends keyof typeof containers>(
  kind: Kind,
  props: unknown,
  place: string,
): z.output<(typeof containers)[Kind]> {
  return parseOrRefuse(containers[kind], props, { what: place, code: "invalid_workflow" }) as z.output<
    (typeof containers)[Kind]
  >;
}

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
    continueOnFail: z.boolean().default(false),
    skipIf: condition.default(false),
    tools: z.array(z.custom<ToolDefinition>(), { error: "expected an array of tools made with defineTool" }).optional(),
    cache: z
      .union([z.boolean(), z.strictObject({ version: z.union([z.string(), z.number()]) })], {
        error: "expected true, false or { version }",
      })
      .optional(),
    memory: z.custom<MemoryPolicy | false>().optional(),
    meta: z.unknown().optional(),
  })
  .refine((props) => (props.agent ? !props.run && props.children : props.run && props.children === undefined), {
    error: "give it either an agent and a prompt, or a run function",
  })
  .refine((props) => props.agent || !props.tools, "only an agent can use tools")
  .refine(
    (props) => props.agent || !props.cache,
    "only an agent task can be cached, since what a function reads cannot be seen",
  );

/** Every task is checked more than once, and zod can compile a schema unless it is recursive, as that of `meta` is. */
const compiledTaskSchema = z.compile(taskSchema);

const metaSchema = z.object({
  meta: z.record(z.string(), z.json()).refine((meta) => !("trellis" in meta), "only the runtime writes meta.trellis"),
});

export interface TaskSettings extends Omit<z.output<typeof taskSchema>, "tools" | "meta" | "memory"> {
  descriptor: TaskDescriptor;
  tools: ToolDefinition[];
  output?: ZodType;
}

function toolProblem(
  { tools, cache }: Pick<TaskSettings, "tools" | "cache">,
  memory: MemoryConfig | undefined,
): string | undefined {
  const names = [...tools.map((tool) => tool.name), ...(memory?.tools ? ["remember", "recall"] : [])];
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated) return `has two tools named "${repeated}". Rename one.`;
  const effectful = cache && tools.find((tool) => tool.sideEffect);
  return effectful
    ? `is cached, so the side effect of "${effectful.name}" would be skipped. Drop one of the two.`
    : undefined;
}

export function taskSettings(props: TaskProps, at: { place: string; enclosing: Enclosing }): TaskSettings {
  const { enclosing } = at;
  const what = typeof props.id === "string" ? `<Task id="${props.id}"> at ${at.place}` : at.place;
  const refusal = { what, code: "invalid_workflow" } as const;
  const task = parseOrRefuse(compiledTaskSchema, props, refusal);
  const meta = task.meta === undefined ? {} : parseOrRefuse(metaSchema, task, refusal).meta;
  const memoryConfig = memoryAt(task.memory, { inherited: enclosing.memory, place: what });
  const tools = (task.tools ?? []).map((tool) => callAt(what, () => defineTool(tool)));
  const problem = toolProblem({ tools, cache: task.cache }, memoryConfig);
  if (problem) throw new EspalierError("invalid_workflow", `${what} ${problem}`);
  const { id, iteration } = keyIn(enclosing, task.id);
  const descriptor: TaskDescriptor = { id, iteration, kind: task.agent ? "agent" : "run", meta };
  if (memoryConfig) descriptor.memoryConfig = memoryConfig;
  return Object.assign(task, { tools, descriptor });
}
