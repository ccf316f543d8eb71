import { excessOf, maxReplySize } from "@espalier/trellis-ir";
import { type ZodType, z } from "zod";
import { EspalierError, type EspalierErrorCode, messageOf } from "./errors.js";

const wordMissing: z.core.$ZodErrorMap = (issue) =>
  issue.code === "invalid_type" && issue.input === undefined
    ? `it is missing. Give a value of the type ${issue.expected}`
    : undefined;

/** Parses what a caller gave. The error lists every problem, each with its place. */
export function parseOrRefuse<Schema extends ZodType>(
  schema: Schema,
  value: unknown,
  { what, code }: { what: string; code: EspalierErrorCode },
): z.output<Schema> {
  let parsed: z.ZodSafeParseResult<z.output<Schema>>;
  try {
    parsed = schema.safeParse(value, { error: wordMissing });
  } catch (cause) {
    throw new EspalierError(code, `${what} could not be checked, because its schema threw: ${messageOf(cause)}`, {
      cause,
    });
  }
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map((issue) => {
    const place = issue.path.length > 0 ? `${z.core.toDotPath(issue.path)}: ` : "";
    const known =
      issue.code === "unrecognized_keys" && issue.path.length === 0 && schema instanceof z.ZodObject
        ? `. Known keys: ${Object.keys(schema.shape).join(", ")}`
        : "";
    return `\n  ${place}${issue.message}${known}`;
  });
  throw new EspalierError(code, `${what} is not valid:${problems.join("")}`);
}

/** The value as the journal will give it back, so that a first walk and a resume read the same. */
export function toJson(value: unknown): unknown {
  const text = JSON.stringify(value, (key, part: unknown) => {
    const lossy = part instanceof Map || part instanceof Set || (typeof part === "number" && !Number.isFinite(part));
    if (!lossy) return part;
    const name = typeof part === "number" ? part : `a ${part.constructor.name}`;
    throw new TypeError(
      `JSON cannot hold ${name}${key ? ` (at "${key}")` : ""}. Use plain objects, arrays and finite numbers.`,
    );
  });
  return text === undefined ? null : JSON.parse(text);
}

const maxResultSize = { ...maxReplySize, values: Number.POSITIVE_INFINITY };

/** `toJson` for what a caller's function or tool gives, which may be of any size. `what` begins the error's sentence. */
export function toBoundedJson(value: unknown, what: string): unknown {
  const excess = excessOf(value, maxResultSize);
  if (excess) throw new RangeError(`${what} ${excess}. Keep large data in a file, and give its path.`);
  return toJson(value);
}
