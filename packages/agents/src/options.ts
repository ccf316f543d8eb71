import { z } from "zod";
import { isRecord } from "./json.js";

export type Environment = Record<string, string | undefined>;

export const text = z.string().regex(/\S/, "must not be empty");
export const claudeEffort = z.enum(["low", "medium", "high", "xhigh", "max"]);
export const httpUrl = z.url({ protocol: /^https?$/, error: "must be an http or https URL" });
/** Not `z.record`, which refuses `process.env` because it is no plain object. */
export const environment = z.custom<Environment>(
  (value) => isRecord(value) && Object.values(value).every((item) => item === undefined || typeof item === "string"),
  "must map names to strings",
);

/** Throws a `TypeError` that names every unknown or invalid option. It never quotes a value, which may be a key. */
export function checkOptions(factory: string, shape: z.ZodRawShape, options: unknown): void {
  const { error } = z.strictObject(shape).safeParse(options);
  if (!error) return;
  const problems = error.issues.map((issue) =>
    issue.code === "unrecognized_keys" && issue.path.length === 0
      ? `unknown option ${issue.keys.join(", ")} (the options are ${Object.keys(shape).join(", ")})`
      : `${issue.path.join(".") || "options"}: ${issue.message}`,
  );
  throw new TypeError(`${factory}(): ${problems.join("; ")}`);
}
