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
  /** `auto` (the default) asks with the task's goal; any other text is a fixed query. */
  recall?: "auto" | (string & {}) | false;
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

/** The errors for settings that other memory systems have. Each names what to use here. */
const mistakes = new Map([
  ["namespace", 'namespace is not a field. Use bank, as in bank: "my-project".'],
  ["remember", 'remember is not a field. Use retain: "on-complete", or tools: true to let the agent save notes.'],
  ["threadId", 'threadId is not a field. Use tags, as in tags: ["thread:42"].'],
]);
const recallAsObject =
  'recall cannot be an object. Give it "auto", a query or false, and use maxTokens for how much to recall.';

function mistakeIn([field, value]: [string, unknown]): string[] {
  const mistake = field === "recall" && typeof value === "object" && value ? recallAsObject : mistakes.get(field);
  return mistake ? [mistake] : [];
}

/** Lays a policy over the inherited one. `false` turns memory off, and gives undefined. `place` names the policy in a `MemoryError`. */
export function resolvePolicy(
  policy: MemoryPolicy | false | undefined,
  { inherited, place = "The memory policy" }: { inherited?: MemoryConfig; place?: string } = {},
): MemoryConfig | undefined {
  if (policy === undefined) return inherited;
  if (policy === false) return undefined;
  const given = Object.entries(checked(z.looseObject({}), policy, place)).filter(([, value]) => value !== undefined);
  const wrong = given.flatMap(mistakeIn);
  if (wrong.length > 0) throw new MemoryError("invalid_memory", `${place} is not valid. ${wrong.join(" ")}`);

  const {
    bank,
    banks = bank ? [bank] : inherited?.banks,
    ...fields
  } = checked(policySchema, Object.fromEntries(given), place);
  if (!banks) throw new MemoryError("invalid_memory", `${place} has no bank. Name one, such as bank: "my-project".`);
  return { ...structuredClone(defaults), ...inherited, ...fields, bank: banks[0], banks } as MemoryConfig;
}
