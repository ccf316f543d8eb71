// Says in plain words what is wrong with a field, and how to put it right.

import { type ZodType, z } from "zod";

type Issue = z.core.$ZodIssue;
type JsonSchema = z.core.JSONSchema.JSONSchema;

const kinds: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "an object",
};

const figure = (value: number | bigint): string => value.toLocaleString("en-US", { maximumFractionDigits: 20 });

/** The title that the field has in its schema, or else its key. */
function nameOf(schema: ZodType, path: Issue["path"]): string {
  const { title } = path.reduce<JsonSchema>(
    (outer, key) => Object(outer.properties?.[String(key)]),
    z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }),
  );
  return title ?? (path.length > 0 ? `The field "${path.join(".")}"` : "The input");
}

function boundWords(issue: Extract<Issue, { code: "too_big" | "too_small" }>): string {
  const { origin, input, inclusive, code } = issue;
  const limit = figure(code === "too_big" ? issue.maximum : issue.minimum);
  const [within, beyond, fix] =
    code === "too_big" ? ["at most", "less than", "Shorten it."] : ["at least", "more than", "Add to it."];
  if (origin !== "string" && origin !== "array") return `must be ${inclusive ? within : beyond} ${limit}.`;
  const length = `${figure(Object(input).length)} ${origin === "string" ? "characters" : "items"}`;
  return `has ${length}, and must have ${within} ${limit}. ${fix}`;
}

/** Follows the field's name. An issue has a message only if its schema's author wrote one. */
function faultOf(issue: Issue): string {
  const { input, message } = issue;
  if (typeof input === "string" && input.trim() === "") return "is empty. Fill it in.";
  if (message) return `cannot be used: ${message}`;
  switch (issue.code) {
    case "invalid_type":
      return input === undefined ? "is missing. Fill it in." : `must be ${kinds[issue.expected] ?? issue.expected}.`;
    case "too_big":
    case "too_small":
      return boundWords(issue);
    case "invalid_value":
      return `must be one of these: ${issue.values.map(String).join(", ")}.`;
    case "unrecognized_keys":
      return `has no place for ${issue.keys.map((key) => `"${key}"`).join(", ")}. Leave that out.`;
    case "not_multiple_of":
      return `must be a multiple of ${figure(issue.divisor)}.`;
    case "invalid_format":
      return issue.format === "regex"
        ? `must match the pattern ${issue.pattern}.`
        : `does not have the format "${issue.format}". Correct it.`;
    default:
      return "is not one of the values that it can have. Correct it.";
  }
}

/** With these, `safeParse` gives the issues that `problemsIn` needs. */
export const reporting = { reportInput: true, error: (): string => "" };

/** One line for each field that is at fault. */
export function problemsIn(schema: ZodType, issues: readonly Issue[]): string[] {
  const firsts = new Map(issues.toReversed().map((issue) => [issue.path.join("."), issue]));
  return [...firsts.values()].toReversed().map((issue) => `${nameOf(schema, issue.path)} ${faultOf(issue)}`);
}
