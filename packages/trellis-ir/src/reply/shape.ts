import { type ZodType, z } from "zod";
import { type Diagnostic, maxDiagnostics, quote, shorten } from "../diagnostic.js";

type Issue = z.core.$ZodIssue;
type Path = readonly PropertyKey[];

export type Shaped<Value> =
  /** `json` is what the schema accepted, and `value` what the schema made of it. */
  { ok: true; json: unknown; value: Value } | { ok: false; diagnostics: Diagnostic[] };

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function valueAt(root: unknown, path: Path): unknown {
  return path.reduce<unknown>((value, key) => (value as Record<PropertyKey, unknown> | undefined)?.[key], root);
}

/** The null properties that an issue complains of. */
function nullsBehind(issue: Issue, root: unknown, base: Path = []): Path[] {
  const path = [...base, ...issue.path];
  const isNull = (at: Path): boolean => typeof at.at(-1) === "string" && valueAt(root, at) === null;
  if (isNull(path)) return [path];
  if (issue.code === "unrecognized_keys") return issue.keys.map((key) => [...path, key]).filter(isNull);
  if (issue.code !== "invalid_union") return [];
  const branches = issue.errors.map((branch) => branch.map((inner) => nullsBehind(inner, root, path)));
  return branches.find((branch) => branch.every((paths) => paths.length > 0))?.flat() ?? [];
}

/** Keys are the model's own, and may be of any length. */
const placeOf = (path: Path): string =>
  z.core.toDotPath(path.map((key) => (typeof key === "string" ? shorten(key, 80) : key)));

function describe(issue: Issue, root: unknown): Diagnostic[] {
  if (issue.code === "unrecognized_keys") {
    return issue.keys.slice(0, maxDiagnostics).map((key) => ({
      code: "unknown_key",
      path: placeOf([...issue.path, key]),
      message: `${quote(key)} is not a field here.`,
      fix: "Remove it.",
    }));
  }
  const missing = valueAt(root, issue.path) === undefined;
  const fix = missing ? "Add this field." : "Give it the form that the format shows.";
  return [{ code: "invalid_shape", path: placeOf(issue.path), message: `${shorten(issue.message, 1000)}.`, fix }];
}

/** The sum of its values' depths. zod keeps the whole path of each problem, so this bounds the memory that they take. */
function weightOf(value: unknown, depth = 1): number {
  const parts: unknown[] = typeof value === "object" ? Object.values(value ?? {}) : [];
  return parts.reduce<number>((sum, part) => sum + weightOf(part, depth + 1), depth);
}

const maxWeightToExplain = 1_000_000;

/** Undefined when the problems are too many to gather, which can also make zod run out of stack. */
function tryParse<Schema extends ZodType>(
  schema: Schema,
  json: unknown,
): z.ZodSafeParseResult<z.output<Schema>> | undefined {
  try {
    if (weightOf(json) > maxWeightToExplain && !z.validate(schema, json)) return undefined;
    return schema.safeParse(json);
  } catch (error) {
    if (error instanceof RangeError && error.message.includes("call stack")) return undefined;
    throw error;
  }
}

const formless: Diagnostic = {
  code: "invalid_shape",
  path: "",
  message: "It has the wrong form, and is too large to say where.",
  fix: "Follow the format.",
};

/** Parses JSON from a model. A null that the schema does not allow counts as an absent field. */
export function checkShape<Schema extends ZodType>(schema: Schema, input: unknown): Shaped<z.output<Schema>> {
  let json = input;
  let parsed = tryParse(schema, json);
  const nulls = parsed?.error?.issues.flatMap((issue) => nullsBehind(issue, json)) ?? [];
  if (nulls.length > 0) {
    json = JSON.parse(JSON.stringify(input));
    for (const path of nulls) Reflect.deleteProperty(Object(valueAt(json, path.slice(0, -1))), String(path.at(-1)));
    parsed = tryParse(schema, json);
  }
  if (!parsed) return { ok: false, diagnostics: [formless] };
  if (parsed.success) return { ok: true, json, value: parsed.data };
  const issues = parsed.error.issues.slice(0, maxDiagnostics);
  return { ok: false, diagnostics: issues.flatMap((issue) => describe(issue, json)).slice(0, maxDiagnostics) };
}
