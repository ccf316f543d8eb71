import { criticalExecutionPolicySchema, limitsSchema, workKinds } from "@espalier/trellis-ir";
import {
  defineWorkflow,
  MemoryTrellis,
  type MemoryTrellisProps,
  type ProofOptions,
  type TrellisProps,
  type Workflow,
} from "@espalier/trellis-runtime";
import { z } from "zod";

const { maxAuthorGenerations, maxAuthorDepth, maxTotalAuthorTurns } = limitsSchema.shape;

export const trellisInput = z.strictObject({
  prompt: z.string().regex(/\S/, "expected some text").default("Build the requested result and prove it works."),
  role: z.enum(["sol", "fable"]).default("sol"),
  work: z.enum(workKinds).default("synthesize"),
  maxConcurrency: z.int().min(1).max(16).default(4),
  maxAuthorGenerations,
  maxAuthorDepth,
  maxTotalAuthorTurns,
  criticalExecutionPolicy: criticalExecutionPolicySchema.optional(),
});

export const trellisDescription = "An author delegates the request to workers, and your checks prove the result.";

export type TrellisWorkflowOptions = Pick<
  TrellisProps,
  "agents" | keyof ProofOptions | "approvePlans" | "criticalExecutionPolicy"
> &
  Partial<Pick<MemoryTrellisProps, "memory">>;

/** The built-in `trellis` workflow. What the project decides comes from `options`, and the rest from the input. */
export function trellisWorkflow(options: TrellisWorkflowOptions): Workflow<typeof trellisInput> {
  return defineWorkflow(
    { name: "trellis", description: trellisDescription, input: trellisInput, view: "trellis" },
    ({ input }) => {
      const { maxAuthorGenerations, maxAuthorDepth, maxTotalAuthorTurns, ...props } = input;
      return MemoryTrellis({
        ...options,
        ...props,
        memory: options.memory ?? false,
        limits: { maxAuthorGenerations, maxAuthorDepth, maxTotalAuthorTurns },
      });
    },
  );
}
