import type { Agent } from "@espalier/tool-context";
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
import { budgetSchema } from "../../engine/budget/grant.js";
import { EspalierError } from "../../errors.js";
import type { Budget, RunStarted } from "../../journal/events.js";
import { parseOrRefuse } from "../../parse.js";
import type { AgentChain } from "../../schemas.js";
import { acceptanceSchema, agentChainSchema, idSchema, textSchema, zodSchema } from "../../schemas.js";

import { checksSchema, isReviewed, type ProofOptions, proofOptionsShape } from "../../verify/terms.js";

export interface TrellisProps extends ProofOptions {
  /** Default: `trellis`. */
  id?: string;
  prompt: string;
  agents: Record<Role, AgentChain>;
  /** Gives the proof's review. Default: the first of Terra, Fable and Sol that edited nothing. */
  reviewer?: AgentChain;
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
  /** Pause before each of the root's programs runs, until a person has approved it. */
  approvePlans?: boolean;
  /** For this Trellis alone, within the run's. */
  budget?: Budget;
  /** The root's answer must also fill `result`. */
  outputs?: { result?: ZodType };
}

const trellisAgentsSchema = z.strictObject({
  sol: agentChainSchema,
  fable: agentChainSchema,
  terra: agentChainSchema,
  luna: agentChainSchema,
});

const settingsSchema = z
  .strictObject({
    id: idSchema.default("trellis"),
    prompt: textSchema,
    ...proofOptionsShape,
    agents: trellisAgentsSchema,
    reviewer: agentChainSchema.optional(),
    maxConcurrency: z.int().min(1).max(16).default(4),
    role: z.enum(["sol", "fable"]).default("sol"),
    work: z.enum(workKinds).default("synthesize"),
    acceptance: acceptanceSchema,
    limits: limitsSchema.prefault({}),
    criticalExecutionPolicy: criticalExecutionPolicySchema.optional(),
    checks: checksSchema.default([]),
    allowTestChanges: z.boolean().default(false),
    approvePlans: z.boolean().default(false),
    budget: budgetSchema.optional(),
    outputs: z.strictObject({ result: zodSchema.optional() }).default({}),
  })
  .refine(
    ({ checks, require }) => checks.length > 0 || !require,
    "only a check can demonstrate a change. Give one, or drop require",
  );

export type TrellisSettings = z.output<typeof settingsSchema>;

export function trellisSettings(props: TrellisProps, place: string): TrellisSettings {
  return parseOrRefuse(settingsSchema, props, { what: place, code: "invalid_workflow" });
}

/** Every chain that may be called, by the name under which a resume compares it. */
export function chainsOf(
  settings: Pick<TrellisSettings, "agents" | "reviewer"> & ProofOptions,
): Record<string, readonly Agent[]> {
  const { agents, reviewer } = settings;
  return { ...agents, ...(reviewer && isReviewed(settings) && { "the reviewer": reviewer }) };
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
