import {
  type AuthorRole,
  type Criterion,
  type CriticalExecutionPolicy,
  criticalExecutionPolicySchema,
  type Limits,
  limitsSchema,
  type Role,
  type Work,
  workKinds,
} from "@espalier/trellis-ir";
import { type ZodType, z } from "zod";
import { budgetSchema } from "../budget/grant.js";
import { EspalierError } from "../errors.js";
import type { Budget, RunStarted } from "../journal/events.js";
import { parseOrRefuse } from "../parse.js";
import type { AgentChain } from "../workflow/elements.js";
import { agentChainSchema, idSchema, zodSchema } from "../workflow/props.js";

export interface TrellisProps {
  /** Default: `trellis`. */
  id?: string;
  prompt: string;
  agents: Record<Role, AgentChain>;
  /** 1 to 16, default 4. The run must be given the same cap. */
  maxConcurrency?: number;
  /** The root author. Default: `sol`. */
  role?: AuthorRole;
  /** Default: `synthesize`. With `execute` the root still delegates the edits. */
  work?: Work;
  /** Default: one criterion, with the id `goal`. */
  acceptance?: readonly Criterion[];
  limits?: Partial<Limits>;
  /** Without one, Sol and Fable edit nothing. */
  criticalExecutionPolicy?: CriticalExecutionPolicy;
  /** Shell commands that must exit 0 on the result. They run in order, in one worktree. */
  checks?: readonly string[];
  /** Count a pass that needs changes to existing tests or check scripts, even if no review passed them. */
  allowTestChanges?: boolean;
  /** Pause before each of the root's programs runs, until a person has approved it. */
  approvePlans?: boolean;
  /** For this Trellis alone, within the run's. */
  budget?: Budget;
  /** The root's answer must also fill `result`. */
  outputs?: { result?: ZodType };
}

const text = z.string().refine((value) => value.trim() !== "", "expected some text");

export const trellisAgentsSchema = z.strictObject({
  sol: agentChainSchema,
  fable: agentChainSchema,
  terra: agentChainSchema,
  luna: agentChainSchema,
});

export const checksSchema = z.array(text).max(20);

const settingsSchema = z.strictObject({
  id: idSchema.default("trellis"),
  prompt: text,
  agents: trellisAgentsSchema,
  maxConcurrency: z.int().min(1).max(16).default(4),
  role: z.enum(["sol", "fable"]).default("sol"),
  work: z.enum(workKinds).default("synthesize"),
  acceptance: z
    .array(z.strictObject({ id: text, requirement: text }))
    .min(1)
    .refine((criteria) => new Set(criteria.map(({ id }) => id)).size === criteria.length, "two criteria have one id")
    .default([{ id: "goal", requirement: "The goal is fully met." }]),
  limits: limitsSchema.prefault({}),
  criticalExecutionPolicy: criticalExecutionPolicySchema.optional(),
  checks: checksSchema.default([]),
  allowTestChanges: z.boolean().default(false),
  approvePlans: z.boolean().default(false),
  budget: budgetSchema.optional(),
  outputs: z.strictObject({ result: zodSchema.optional() }).default({}),
});

export type TrellisSettings = z.output<typeof settingsSchema>;

export function trellisSettings(props: TrellisProps, place: string): TrellisSettings {
  return parseOrRefuse(settingsSchema, props, { what: place, code: "invalid_workflow" });
}

export function requireCap(
  settings: TrellisSettings,
  run: Pick<RunStarted, "maxConcurrency" | "explicitConcurrency">,
): void {
  const required = settings.maxConcurrency;
  if (run.explicitConcurrency && run.maxConcurrency === required) return;
  const given = run.explicitConcurrency ? `is ${run.maxConcurrency}` : "was not given";
  throw new EspalierError(
    "concurrency_mismatch",
    `Trellis "${settings.id}" has a maxConcurrency of ${required}, and the run's cap ${given}. The two must be given and equal.`,
    { requiredConcurrency: required },
  );
}
