import { type ZodType, z } from "zod";

export interface JsonSchema {
  type?: string | string[];
  description?: string;
  const?: unknown;
  enum?: unknown[];
  properties?: Record<string, JsonSchema>;
  required?: string[];
  additionalProperties?: JsonSchema | boolean;
  propertyNames?: JsonSchema;
  items?: JsonSchema | boolean;
  prefixItems?: JsonSchema[];
  anyOf?: JsonSchema[];
  oneOf?: JsonSchema[];
  allOf?: JsonSchema[];
  $ref?: string;
  $defs?: Record<string, JsonSchema>;
  [keyword: string]: unknown;
}

export const mapValues = <A, B>(record: Record<string, A>, map: (value: A, key: string) => B): Record<string, B> =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value, key)]));

/** Rebuilds a schema from the leaves up. It visits schemas only, so a property may be named like a keyword. */
export function rewrite(node: JsonSchema, visit: (node: JsonSchema) => JsonSchema): JsonSchema {
  const next = { ...node };
  const descend = (child: JsonSchema): JsonSchema => rewrite(child, visit);
  for (const key of ["properties", "$defs"] as const) {
    const children = node[key];
    if (children) next[key] = mapValues(children, descend);
  }
  for (const key of ["anyOf", "oneOf", "allOf", "prefixItems"] as const) {
    const children = node[key];
    if (children) next[key] = children.map(descend);
  }
  for (const key of ["items", "additionalProperties", "propertyNames"] as const) {
    const child = node[key];
    if (typeof child === "object") next[key] = descend(child);
  }
  return visit(next);
}

export function allNodes(root: JsonSchema): JsonSchema[] {
  const nodes: JsonSchema[] = [];
  rewrite(root, (node) => {
    nodes.push(node);
    return node;
  });
  return nodes;
}

export const hasType = (node: JsonSchema, type: string): boolean => [node.type].flat().includes(type);

export const without = (node: JsonSchema, ...keywords: string[]): JsonSchema =>
  Object.fromEntries(Object.entries(node).filter(([keyword]) => !keywords.includes(keyword)));

/** The shortest schema that also admits null. */
export function orNull(node: JsonSchema): JsonSchema {
  if (hasType(node, "null") || node.anyOf?.some((option) => hasType(option, "null"))) return node;
  if (node.anyOf) return { ...node, anyOf: [...node.anyOf, { type: "null" }] };
  if (!node.type || "const" in node) return { anyOf: [node, { type: "null" }] };
  return { ...node, type: [node.type, "null"].flat(), ...(node.enum && { enum: [...node.enum, null] }) };
}

/** Formats that every provider knows. They stand in for zod's patterns, which run to hundreds of bytes. */
export const COMMON_FORMATS = ["date-time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

function compact(source: JsonSchema): JsonSchema {
  const node = without(source, "$schema", "id", "oneOf");
  if (source.oneOf) node.anyOf = source.oneOf;
  if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
  if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
  if (COMMON_FORMATS.includes(String(node.format))) delete node.pattern;
  if (JSON.stringify(node.propertyNames) === '{"type":"string"}') delete node.propertyNames;
  const [value, other, ...more] = node.anyOf ?? [];
  const isNullable = value && other?.type === "null" && more.length === 0;
  return isNullable ? { ...orNull(value), ...without(node, "anyOf") } : node;
}

/** What the schema accepts as input, in compact JSON Schema 2020-12. What JSON cannot hold is left untyped. */
export function toJsonSchema(schema: ZodType): JsonSchema {
  const root = rewrite(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }) as JsonSchema, compact);
  // zod turns a root that has an id into a reference.
  const named = root.$defs?.[root.$ref?.replace("#/$defs/", "") ?? ""];
  if (!named) return root;
  const isShared = allNodes({ $defs: root.$defs }).some((node) => node.$ref === root.$ref);
  const $defs = Object.entries(root.$defs ?? {}).filter(([, definition]) => isShared || definition !== named);
  return { ...named, ...($defs.length > 0 && { $defs: Object.fromEntries($defs) }) };
}
