import type { ZodType } from "zod";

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
