import { z } from "zod";
import type { RecallBudget } from "./store/contract.js";
import { bankSchema, checked, MemoryError, memoryIdSchema, tagsSchema } from "./store/records.js";

/** What a caller writes. Each field that is given overrides the inherited one. */
export interface MemoryPolicy {
  /** The isolation boundary. One of `bank` and `banks` is required, unless it is inherited. */
  bank?: string;
  /** All are read, and the first is written. */
  banks?: readonly string[];
  /** At most 6. What is learned here reaches only readers that hold all of them. */
  tags?: readonly string[];
  /** `auto` (the default) asks with the task's goal; any other text is a fixed query. An object has no effect. */
  recall?: "auto" | (string & {}) | false | Record<string, unknown>;
  /** How deep to search. Default: `mid`. */
  budget?: RecallBudget;
  /** For the whole injected block, and for each tool result, in o200k tokens. Default: 2048. */
  maxTokens?: number;
  /** The ids of texts to inject verbatim. */
  primers?: readonly string[];
  /** Default: `off`. */
  retain?: "off" | "on-complete";
  /** Gives the agent `remember` and `recall`. Default: false. */
  tools?: boolean;
  /** Has no effect. */
  namespace?: unknown;
  /** Has no effect. */
  remember?: unknown;
  /** Has no effect. */
  threadId?: unknown;
}

/** A policy in normal form, as every task's descriptor holds it. */
export interface MemoryConfig {
  /** The one that is written: the first of `banks`. */
  bank: string;
  banks: string[];
  tags: string[];
  recall: string | false;
  budget: RecallBudget;
  maxTokens: number;
  primers: string[];
  retain: "off" | "on-complete";
  tools: boolean;
}

const unique = (items: string[]): string[] => [...new Set(items)];

const policySchema = z
  .strictObject({
    bank: bankSchema,
    banks: z.array(bankSchema).min(1).max(16).transform(unique),
    tags: tagsSchema,
    recall: z.union([z.string().regex(/\S/), z.literal(false)], { error: 'expected "auto", a query or false' }),
    budget: z.enum(["low", "mid", "high"]),
    maxTokens: z.int().min(1).max(100_000),
    primers: z.array(memoryIdSchema).max(32).transform(unique),
    retain: z.enum(["off", "on-complete"]),
    tools: z.boolean(),
  })
  .partial()
  .refine(({ bank, banks }) => !(bank && banks), "give bank or banks, not both");

const defaults = { tags: [], recall: "auto", budget: "mid", maxTokens: 2048, primers: [], retain: "off", tools: false };

function isInert([field, value]: [string, unknown]): boolean {
  const objectRecall = field === "recall" && typeof value === "object" && value !== null;
  return objectRecall || ["namespace", "remember", "threadId"].includes(field);
}

export interface ResolvedPolicy {
  /** Undefined when memory is off. */
  config: MemoryConfig | undefined;
  /** The fields that were given but have no effect. */
  inert: string[];
}

/** Lays a policy over the inherited one. `false` turns memory off. `place` names the policy in a `MemoryError`. */
export function resolvePolicy(
  policy: MemoryPolicy | false | undefined,
  { inherited, place = "The memory policy" }: { inherited?: MemoryConfig; place?: string } = {},
): ResolvedPolicy {
  if (policy === undefined) return { config: inherited, inert: [] };
  if (policy === false) return { config: undefined, inert: [] };
  const given = Object.entries(checked(z.looseObject({}), policy, place)).filter(([, value]) => value !== undefined);
  const inert = given.filter(isInert).map(([field]) => field);
  const live = given.filter((entry) => !isInert(entry));
  if (live.length === 0 && inert.length > 0) return { config: inherited, inert };

  const {
    bank,
    banks = bank ? [bank] : inherited?.banks,
    ...fields
  } = checked(policySchema, Object.fromEntries(live), place);
  if (!banks) throw new MemoryError("invalid_memory", `${place} has no bank. Name one, such as bank: "my-project".`);
  return {
    config: { ...structuredClone(defaults), ...inherited, ...fields, bank: banks[0], banks } as MemoryConfig,
    inert,
  };
}
