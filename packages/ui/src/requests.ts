// How the server checks what the browser sends. An unknown key is refused.

import type { Context } from "hono";
import { type ZodType, z } from "zod";
import { Refusal } from "./options.js";

export const words = (most: number) =>
  z
    .string()
    .max(most)
    .regex(/\S/, "expected some text")
    .refine((text) => !text.includes("\0"), "expected text without a null character");

export const budget = z.strictObject({
  usd: z.number().min(0.0001).max(1e9).optional(),
  tokens: z.int().min(1).max(1e11).optional(),
  minutes: z.number().min(0.01).max(1e6).optional(),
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
  note: words(20_000).optional(),
});
export type ForkRequest = z.output<typeof forkRequest>;

export const answerRequest = z.strictObject({ question: words(100), answer: words(20_000) });
export const decisionRequest = z.strictObject({
  approval: words(100),
  approved: z.boolean(),
  reason: words(20_000).optional(),
});

export function checked<Schema extends ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": "));
  throw new Refusal(problems.join("\n"), 400);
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
