// Holds REST requests and replies to GitHub's published OpenAPI descriptions.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { home } from "./service.js";

export const load = createRequire(join(home, "package.json"));
export const published = (path: string) => readFileSync(join(home, "node_modules/@octokit", path), "utf8");

/** Any request can meet these, and the descriptions list them for only some. */
const EVERYWHERE = [401, 403, 404, 429];
const PLACEHOLDERS = {
  uri: "https://github.invalid/",
  "date-time": "2020-01-01T00:00:00Z",
  email: "a@example.invalid",
};

/** One description, such as `api.github.com`. Each check gives a list of what is wrong. */
function describedBy(name: string) {
  const description = JSON.parse(published(`openapi/generated/${name}.json`));
  const resolve = (node) =>
    node?.$ref
      ? resolve(
          node.$ref
            .split("/")
            .slice(1)
            .reduce((parent, key) => parent[key], description),
        )
      : node;

  /** As JSON Schema, in which an object may have only the properties that are described. */
  const strict = (node, closed = true) => {
    const { nullable, example, properties, items, allOf, anyOf, oneOf, discriminator, ...rest } = resolve(node);
    const choices = anyOf ?? oneOf;
    const schema = {
      ...rest,
      ...(items && { items: strict(items) }),
      ...(allOf && { allOf: allOf.map((each) => strict(each, false)) }),
      ...(choices && { anyOf: choices.map((each) => strict(each, false)) }),
      ...(properties && {
        properties: Object.fromEntries(
          [...Object.keys(properties), ...(rest.required ?? [])].map((key) => [key, strict(properties[key] ?? {})]),
        ),
        additionalProperties: !closed,
      }),
    };
    return nullable ? { anyOf: [{ type: "null" }, schema] } : schema;
  };

  const Ajv = load("ajv");
  const options = { strict: false, logger: false, validateSchema: false, code: { optimize: false } };
  const [exact, coercing] = [false, true].map((coerceTypes) =>
    load("ajv-formats")(new Ajv({ ...options, coerceTypes })),
  );
  const compiled = new Map();
  const problems = (schema, value, what: string, ajv = exact): string[] => {
    if (!compiled.has(schema)) compiled.set(schema, ajv.compile(strict(schema)));
    const validate = compiled.get(schema);
    return validate(value) ? [] : [`${name}: ${what}: ${JSON.stringify(validate.errors)}`];
  };

  /** Adds the required fields that the mock has no use for. */
  const completed = (node, value?) => {
    const schema = resolve(node);
    if (value === null || (value === undefined && schema.nullable)) return null;
    const choice = (schema.oneOf ?? schema.anyOf)?.findLast((each) => resolve(each).type === typeof value);
    if (choice) return completed(choice, value);
    if (schema.type === "array") return (value ?? []).map((item) => completed(schema.items, item));
    if (schema.type === "object") {
      const keys = new Set([...Object.keys(value ?? {}), ...(schema.required ?? [])]);
      // A few required fields are not described.
      const field = (key) => completed(schema.properties?.[key] ?? { nullable: true }, value?.[key]);
      return Object.fromEntries([...keys].map((key) => [key, field(key)]));
    }
    const empty = { string: PLACEHOLDERS[schema.format] ?? "", boolean: false }[schema.type] ?? 0;
    return value ?? schema.enum?.[0] ?? empty;
  };

  const operationOf = (route: string) => {
    const [method, path] = route.split(" ");
    return description.paths[path]?.[method.toLowerCase()];
  };
  const jsonOf = (node) => resolve(node)?.content?.["application/json"]?.schema;
  const replySchema = (route: string, status: number) =>
    jsonOf(operationOf(route).responses[status]) ??
    (EVERYWHERE.includes(status) ? description.components.schemas["basic-error"] : undefined);

  return {
    completed: (route: string, status: number, value) => completed(replySchema(route, status) ?? {}, value),
    checkRequest(route: string, { params, query, body }): string[] {
      const operation = operationOf(route);
      if (!operation) return [`${name} has no ${route}`];
      const parameters = (operation.parameters ?? []).map(resolve);
      const check = (place: string, values: object) =>
        Object.entries(values).flatMap(([key, value]) => {
          const parameter = parameters.find((each) => each.in === place && each.name === key);
          return parameter ? problems(parameter.schema, value, key, coercing) : [`${name}: unknown parameter ${key}`];
        });
      const schema = jsonOf(operation.requestBody);
      const ofBody = schema ? problems(schema, body, "the body") : body ? [`${name}: no body is taken`] : [];
      return [...check("path", params), ...check("query", query), ...ofBody];
    },
    checkReply(route: string, status: number, value): string[] {
      const schema = replySchema(route, status);
      return schema ? problems(schema, completed(schema, value), "the reply") : [`${name}: no reply ${status}`];
    },
  };
}

let both: ReturnType<typeof describedBy>[] | undefined;

/** Enterprise Server's description, which the mock answers by, and then that of github.com. */
export function descriptions() {
  both ??= ["ghes-3.19", "api.github.com"].map(describedBy);
  return both;
}
