// The providers' published rules for schemas. This file shares no code with the converter that it checks.
import type { Json, OfferedTool, Protocol } from "./types.js";

interface Place {
  node: Json;
  path: string;
  /** How many objects enclose the node, itself included. */
  depth: number;
}

const hasType = (node: Json, type: string): boolean => [node.type].flat().includes(type);

function* places(node: Json, path = "#", outer = 0): Generator<Place> {
  if (typeof node !== "object" || node === null) return;
  const depth = outer + (hasType(node, "object") ? 1 : 0);
  yield { node, path, depth };
  for (const key of ["properties", "anyOf", "oneOf", "allOf", "prefixItems", "$defs", "definitions"]) {
    for (const [name, child] of Object.entries(node[key] ?? {})) {
      yield* places(child, `${path}/${key}/${name}`, /def/.test(key) ? 0 : depth);
    }
  }
  for (const key of ["items", "additionalProperties"]) yield* places(node[key], `${path}/${key}`, depth);
}

const target = (root: Json, ref: string): Json =>
  ref
    .split("/")
    .slice(1)
    .reduce((node, key) => node?.[key], root);

function* anyToolProblems(root: Json): Generator<string> {
  if (root.type !== "object") yield "the root must have type object";
  for (const key of ["anyOf", "oneOf", "allOf"]) if (key in root) yield `${key} is not allowed at the root`;
  for (const { node, path } of places(root)) {
    if (node.$ref && !target(root, node.$ref)) yield `${path}: ${node.$ref} points nowhere`;
    if (Array.isArray(node.items)) yield `${path}: items must be one schema`;
  }
}

const openaiKeywords = new Set(
  `type description title enum const anyOf $ref $defs properties required additionalProperties items minItems maxItems
   pattern format minimum maximum exclusiveMinimum exclusiveMaximum multipleOf`.split(/\s+/),
);
const openaiFormats = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

function* openaiStrictProblems(root: Json): Generator<string> {
  const properties: string[] = [];
  const values: unknown[] = [];
  for (const { node, path, depth } of places(root)) {
    for (const key of Object.keys(node)) if (!openaiKeywords.has(key)) yield `${path}: ${key} is not permitted`;
    if (!node.type && !node.anyOf && !node.$ref) yield `${path}: a type is required`;
    if (node.$ref && Object.keys(node).length > 1) yield `${path}: $ref must stand alone`;
    if (node.format && !openaiFormats.includes(node.format)) yield `${path}: unknown format ${node.format}`;
    if (/\(\?<?[=!]/.test(node.pattern ?? "")) yield `${path}: lookaround is not supported`;
    if (hasType(node, "array") && !node.items) yield `${path}: items is required`;
    if (depth > 10) yield `${path}: more than 10 levels`;
    values.push(...(node.enum ?? []));
    if (!hasType(node, "object")) continue;
    if (node.additionalProperties !== false) yield `${path}: additionalProperties must be false`;
    if (!node.properties) yield `${path}: properties is required`;
    for (const name of Object.keys(node.properties ?? {})) {
      properties.push(name);
      if (!node.required?.includes(name)) yield `${path}: ${name} must be required`;
    }
  }
  if (properties.length > 5000) yield "more than 5000 properties";
  if (values.length > 1000) yield "more than 1000 enum values";
  if ([...properties, ...values].join("").length > 120_000) yield "names and values are too long";
}

function isRecursive(root: Json, node: Json, open: string[]): boolean {
  const { $defs: _, ...own } = node;
  return [...places(own)].some(
    ({ node: { $ref } }) => $ref && (open.includes($ref) || isRecursive(root, target(root, $ref), [...open, $ref])),
  );
}

function* anthropicStrictProblems(root: Json): Generator<string> {
  if (isRecursive(root, root, ["#"])) yield "recursive schemas are not supported";
  for (const { node, path } of places(root)) {
    for (const key of ["oneOf", "minimum", "maximum", "minLength", "maxLength", "maxItems"]) {
      if (key in node) yield `${path}: ${key} is not supported`;
    }
    if (node.minItems > 1) yield `${path}: minItems must be 0 or 1`;
    if (hasType(node, "object") && node.additionalProperties !== false) yield `${path}: the object must be closed`;
  }
}

/** Why the provider would answer 400 to this tool or output format. Empty when it would not. */
export function schemaProblems(provider: Protocol["provider"], { name, schema, strict }: OfferedTool): string[] {
  if (!schema) return [];
  const problems = [...anyToolProblems(schema)];
  if (strict && problems.length === 0) {
    problems.push(...(provider === "openai" ? openaiStrictProblems(schema) : anthropicStrictProblems(schema)));
  }
  return problems.map((problem) => `Invalid schema for ${name}: ${problem}`);
}

/**
 * The value as a strict decoder would write it, with null for each absent key.
 * Undefined when its types, tags or keys do not fit the schema. Bounds are not checked.
 */
export function asStrictOutput(value: Json, node: Json, root: Json = node): Json {
  if (node.$ref) return asStrictOutput(value, target(root, node.$ref), root);
  if (node.anyOf) {
    return node.anyOf.map((option: Json) => asStrictOutput(value, option, root)).find((fit: Json) => fit !== undefined);
  }
  const type = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  if (!hasType(node, type) && !(Number.isInteger(value) && hasType(node, "integer"))) return undefined;
  if (("const" in node && node.const !== value) || (node.enum && !node.enum.includes(value))) return undefined;
  if (type === "array") {
    const items = value.map((item: Json) => asStrictOutput(item, node.items, root));
    return items.includes(undefined) ? undefined : items;
  }
  if (type !== "object") return value;
  if (Object.keys(value).some((key) => !(key in node.properties))) return undefined;
  const entries = Object.entries(node.properties).map(([key, child]) => [
    key,
    asStrictOutput(value[key] ?? null, child, root),
  ]);
  return entries.some(([, child]) => child === undefined) ? undefined : Object.fromEntries(entries);
}
