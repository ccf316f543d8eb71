import { type ZodType, z } from "zod";

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Undefined unless the whole text is JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A field of another program's output, which counts as absent when it is null or has an unexpected shape. */
export const lenient = <T>(schema: ZodType<T>): ZodType<T | undefined> => schema.optional().catch(undefined);

/** A count of tokens from another program. */
export const tokenCount = z.int().nonnegative();

/** The first of these that is a string. Turning any other value of a model's into one could throw. */
export const firstString = (...values: unknown[]): string => values.find((value) => typeof value === "string") ?? "";

/** Providers refuse a request that holds half of a surrogate pair. */
export const wellFormed = (text: string): string => text.replace(/\p{Surrogate}/gu, "\uFFFD");
