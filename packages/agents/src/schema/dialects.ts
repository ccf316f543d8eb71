import {
  allNodes,
  COMMON_FORMATS,
  hasType,
  type JsonSchema,
  mapValues,
  orNull,
  rewrite,
  without,
} from "./json-schema.js";

/** Converts a schema with an object root to a provider's subset. Undefined when the subset cannot express it. */
export type Dialect = (schema: JsonSchema) => JsonSchema | undefined;

const SHARED_KEYWORDS = [
  ...["type", "description", "const", "enum", "anyOf", "$ref", "$defs"],
  ...["properties", "required", "additionalProperties", "items", "minItems", "maxItems"],
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
];

const LENGTHS = ["minLength", "maxLength", "minItems", "maxItems"];
/** llama.cpp writes each repetition out in its grammar, and gives the grammar up at 2,000 of them. */
const MAX_REPETITIONS = 256;

/** Moves every other keyword into the description, where the model can still read it. */
function keepOnly(keywords: string[], node: JsonSchema): JsonSchema {
  const isTooLarge = (keyword: string): boolean => LENGTHS.includes(keyword) && Number(node[keyword]) > MAX_REPETITIONS;
  const others = Object.keys(node).filter((keyword) => !keywords.includes(keyword) || isTooLarge(keyword));
  const notes = others.map((keyword) => `${keyword}: ${JSON.stringify(node[keyword])}`);
  const description = [node.description, ...notes].filter(Boolean).join("; ");
  return { ...without(node, ...others), ...(description && { description }) };
}

/**
 * A tool without strict decoding. It suits both the API's draft 2020-12 and Claude Code's draft-07 validator, which
 * disagree on tuples. Patterns and formats become advice: a regular expression loses its flags in JSON, and the
 * validator would then refuse valid replies.
 */
export const plainTool: Dialect = (schema) => {
  if (allNodes(schema).some((node) => node.prefixItems)) return undefined;
  const keywords = [...SHARED_KEYWORDS, "allOf", "propertyNames", "minLength", "maxLength"];
  return rewrite(schema, (node) => keepOnly(keywords, node));
};

/** For providers whose rules are unknown. Some of them, such as Ollama, leave out references and constants. */
export const flatTool: Dialect = (schema) => {
  const plain = allNodes(schema).some((node) => node.$ref) ? undefined : plainTool(schema);
  return (
    plain && rewrite(plain, (node) => ("const" in node ? { ...without(node, "const"), enum: [node.const] } : node))
  );
};

function fitsStrict(node: JsonSchema): boolean {
  if (node.allOf || node.prefixItems || !(node.type || node.anyOf?.length || node.$ref)) return false;
  if (hasType(node, "array")) return typeof node.items === "object";
  return !hasType(node, "object") || (node.properties !== undefined && !node.additionalProperties);
}

function toStrict(source: JsonSchema): JsonSchema {
  if (source.$ref) return { $ref: source.$ref };
  const format = COMMON_FORMATS.includes(String(source.format)) ? ["format"] : [];
  const node = keepOnly([...SHARED_KEYWORDS, "multipleOf", ...format], source);
  if (!node.properties) return node;
  const properties = mapValues(node.properties, (value, key) => (node.required?.includes(key) ? value : orNull(value)));
  return { ...node, properties, required: Object.keys(properties), additionalProperties: false };
}

function depthOf(node: JsonSchema): number {
  const children = [...Object.values(node.properties ?? {}), ...(node.anyOf ?? []), node.items];
  const below = children.reduce((most, child) => Math.max(most, typeof child === "object" ? depthOf(child) : 0), 0);
  return below + (hasType(node, "object") || hasType(node, "array") ? 1 : 0);
}

function withinStrictLimits(root: JsonSchema): boolean {
  const nodes = allNodes(root);
  const names = nodes.flatMap((node) => Object.keys(node.properties ?? {}));
  const values = nodes.flatMap((node) => node.enum ?? []);
  const constants = nodes.map((node) => node.const ?? "");
  return (
    [root, ...Object.values(root.$defs ?? {})].every((node) => depthOf(node) <= 10) &&
    names.length <= 5000 &&
    values.length <= 1000 &&
    [...names, ...values, ...constants, ...Object.keys(root.$defs ?? {})].join("").length <= 120_000
  );
}

/** OpenAI's strict subset: closed objects whose keys are all required, with null standing for an absent key. */
export const openaiStrict: Dialect = (schema) => {
  if (!allNodes(schema).every(fitsStrict)) return undefined;
  const strict = rewrite(schema, toStrict);
  return withinStrictLimits(strict) ? strict : undefined;
};
