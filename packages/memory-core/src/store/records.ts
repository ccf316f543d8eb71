import { z } from "zod";
import type { RecallRequest, StoredMemory } from "./contract.js";

export type MemoryErrorCode = "invalid_memory" | "store_unavailable" | "store_refused" | "memory_failed";

/**
 * The message names the cause and the fix. `store_unavailable` may pass by itself; the others need that fix.
 * `memory_failed` is about one memory: the store works, and may take the next.
 */
export class MemoryError extends Error {
  override readonly name = "MemoryError";

  constructor(
    readonly code: MemoryErrorCode,
    message: string,
    options?: { cause?: unknown },
  ) {
    super(message, options);
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
export const codeOf = (error: unknown): string => String((error as { code?: unknown } | undefined)?.code);

const maxTags = 6;
const maxTextLength = 100_000;

/** Accents typed either way name the same thing. */
const name = (maxLength: number) =>
  z
    .string()
    .normalize()
    .max(maxLength)
    .regex(/^(?!\s)[^\p{Cc}\p{Cs}]+(?<!\s)$/u, "expected text with no control characters and no space at either end");

export const bankSchema = name(200);
export const memoryIdSchema = name(500);
export const tagsSchema = z
  .array(name(200))
  .transform((tags) => [...new Set(tags)].sort())
  .refine((tags) => tags.length <= maxTags, `expected at most ${maxTags} tags`);

const textSchema = z.string().max(maxTextLength).regex(/\S/, "expected some text");

export const primerSchema = z.strictObject({
  bank: bankSchema,
  id: memoryIdSchema,
  text: textSchema,
  tags: tagsSchema.prefault([]),
});

export const recordSchema = primerSchema.extend({
  metadata: z.record(z.string(), z.string()).default({}),
  timestamp: z
    .union([z.iso.datetime({ offset: true }), z.iso.date(), z.number(), z.date()], {
      error: "expected an ISO 8601 date, or a time with its zone, such as 2026-01-31T14:05:00Z",
    })
    .transform((value) => new Date(value))
    .refine((date) => date.getUTCFullYear() >= 1 && date.getUTCFullYear() <= 9999, "expected a year from 1 to 9999")
    .transform((date) => date.toISOString())
    .optional(),
});

/** A record in normal form. It has no timestamp if its writer gave none. */
export type CheckedRecord = Omit<StoredMemory, "timestamp"> & { timestamp?: string };

/** Parses what a caller gave a store. `what` names it in the error. */
export function checked<Schema extends z.ZodType>(schema: Schema, value: unknown, what: string): z.output<Schema> {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message }) =>
    [z.core.toDotPath(path), message].filter(Boolean).join(": "),
  );
  throw new MemoryError("invalid_memory", `${what} is not valid: ${problems.join("; ")}.`);
}

export function checkRecords(records: readonly unknown[]): CheckedRecord[] {
  return records.map((record, index) => checked(recordSchema, record, `Record ${index + 1}`));
}

/** Every set of tags that a reader can see: the subsets of its own, each in the order given. */
export function visibleTagSets(readerTags: readonly string[]): string[][] {
  return readerTags.reduce<string[][]>((sets, tag) => sets.flatMap((set) => [set, [...set, tag]]), [[]]);
}

/** Whether a request's `exclude` leaves a memory out. An empty one leaves out nothing. */
export function isExcluded(
  metadata: Readonly<Record<string, string>>,
  exclude: RecallRequest["exclude"] = {},
): boolean {
  const values = Object.entries(exclude);
  return values.length > 0 && values.every(([name, value]) => metadata[name] === value);
}

/** The one visibility rule: a reader sees a memory when it holds all of that memory's tags. */
export function isVisible(memoryTags: readonly string[], readerTags: readonly string[]): boolean {
  return memoryTags.every((tag) => readerTags.includes(tag));
}

/** Whether a memory of any kind tells of an approach that failed. */
export const hasFailed = ({ metadata }: Pick<StoredMemory, "metadata">): boolean => metadata.outcome === "failed";
