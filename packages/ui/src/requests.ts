// How the server checks what the browser sends. An unknown key is refused.

import type { Context } from "hono";
import { type ZodType, z } from "zod";
import { Refusal } from "./options.js";
import { problemsIn, reporting } from "./problems.js";

export const words = (most: number) =>
  z
    .string()
    .max(most)
    .regex(/\S/)
    .refine((text) => !text.includes("\0"), "it holds a null character. Take that out.");

export const budget = z.strictObject({
  usd: z.number().min(0.0001).max(1e9).optional().meta({ title: "The budget in US dollars" }),
  tokens: z.int().min(1).max(1e11).optional().meta({ title: "The budget in tokens" }),
  minutes: z.number().min(0.01).max(1e6).optional().meta({ title: "The budget in minutes" }),
});

export const resumeRequest = z.strictObject({
  budget: budget.optional(),
  acceptChanges: z.boolean().optional(),
  unknownEffects: z.enum(["happened", "did-not-happen"]).optional(),
});
export type ResumeRequest = z.output<typeof resumeRequest>;

export const forkRequest = z.strictObject({
  at: words(4000),
  iteration: z.int().min(0).default(0),
  note: words(20_000).optional().meta({ title: "The note" }),
  budget: budget.optional(),
  acceptChanges: z.boolean().optional(),
});
export type ForkRequest = z.output<typeof forkRequest>;

export const answerRequest = z.strictObject({
  question: words(100),
  answer: words(20_000).meta({ title: "The answer" }),
  budget: budget.optional(),
});
export const decisionRequest = z.strictObject({
  approval: words(100),
  approved: z.boolean(),
  reason: words(20_000).optional().meta({ title: "The reason" }),
  budget: budget.optional(),
});

/** A refusal names a field by the `title` in its `meta`, or else by its key. */
export function checked<Schema extends ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const parsed = schema.safeParse(value, reporting);
  if (parsed.success) return parsed.data;
  throw new Refusal(problemsIn(schema, parsed.error.issues).join("\n"), 400);
}

export async function bodyOf<Schema extends ZodType>(context: Context, schema: Schema): Promise<z.output<Schema>> {
  const text = await context.req.text();
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new Refusal("The body is not JSON.", 400);
  }
  return checked(schema, value);
}
