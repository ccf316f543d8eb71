import { describe, expect, it } from "vitest";
import { z } from "zod";
import { schemaProblems } from "../../../../test-support/model-server/index.js";
import { flatTool, openaiStrict, plainTool } from "./dialects.js";
import { promptWithSchema, toWire } from "./wire.js";

const Tree = z.object({ name: z.string(), children: z.array(z.lazy(() => Tree)).optional() });
const Nested = z.union([z.number(), z.array(z.lazy(() => Nested))]);
const Named = z.object({ next: z.lazy(() => Named).nullable() }).meta({ id: "Named" });
const nest = (levels) => z.object({ a: levels > 1 ? nest(levels - 1) : z.string() });
const under = (field) => z.object({ field });

const strictlyExpressible = {
  "a string": z.string(),
  "a union at the root": z.discriminatedUnion("t", [z.object({ t: z.literal("a") }), z.object({ t: z.literal("b") })]),
  "a nullable root": under(z.string()).nullable(),
  "a recursive root": Tree,
  "a recursive root that is no object": Nested,
  "a root with an id": Named,
  "an empty object": z.object({}),
  "optional keys of each kind": z.object({
    text: z.string().optional(),
    choice: z.enum(["a", "b"]).nullish(),
    tag: z.literal("x").optional(),
    either: z.union([z.string(), z.array(z.int())]).optional(),
    tree: Tree.describe("A tree").optional(),
  }),
  "defaults and transforms": z.object({ n: z.number().default(1), s: z.string().transform((s) => s.length) }),
  "bounds and formats": z.object({ a: z.string().min(2).regex(/(?!x)/), b: z.url(), c: z.email(), d: z.int().gt(0) }),
  "keys named like keywords": z.object({ oneOf: z.string(), $ref: z.string(), id: z.string(), default: z.string() }),
  "ten levels": nest(10),
};

const looselyExpressible = {
  "a record": under(z.record(z.string(), z.number())),
  "a record at the root": z.record(z.enum(["a"]), z.number()),
  "an open object": z.looseObject({ a: z.string() }),
  "an untyped field": under(z.unknown()),
  "an untyped root": z.any(),
  "a date": under(z.coerce.date()),
  "an intersection": z.intersection(under(z.string()), z.record(z.string(), z.string())),
  "eleven levels": nest(11),
  "too many values": under(z.enum(Array.from({ length: 1001 }, (_, index) => `v${index}`))),
};

const refusals = (provider, schema, strict) => schemaProblems(provider, { name: "reply", schema, strict });

describe("toWire", () => {
  it.each(Object.entries(strictlyExpressible))("writes %s in OpenAI's strict subset", (_, schema) => {
    expect(refusals("openai", toWire(schema, openaiStrict).schema, true)).toEqual([]);
  });

  it.each(Object.entries(looselyExpressible))("does not force %s into the strict subset", (_, schema) => {
    expect(toWire(schema, openaiStrict)).toBeUndefined();
  });

  it.each(Object.entries({ ...strictlyExpressible, ...looselyExpressible }))(
    "writes %s as a plain tool",
    (_, schema) => {
      expect(refusals("anthropic", toWire(schema, plainTool).schema, false)).toEqual([]);
    },
  );

  it("is needed: the providers refuse zod's own output", () => {
    expect(refusals("openai", z.toJSONSchema(Tree), true).join()).toMatch(/\$schema.*children must be required/);
    expect(refusals("anthropic", z.toJSONSchema(Tree), true).join()).toContain("recursive");
    expect(refusals("anthropic", z.toJSONSchema(Nested), false).join()).toContain("root");
  });

  it("writes the input side, compactly, and keeps as words what it cannot enforce", () => {
    const schema = z.object({
      n: z.int().default(3),
      s: z.string().max(9).transform(Number),
      e: z.enum(["a"]).nullish(),
    });
    expect(toWire(schema, openaiStrict).schema.properties).toEqual({
      n: { type: ["integer", "null"], description: "default: 3" },
      s: { type: "string", description: "maxLength: 9" },
      e: { type: ["string", "null"], enum: ["a", null] },
    });
  });

  it("keeps the meaning of a recursive root that it wraps", () => {
    const { schema, unwrap } = toWire(Nested, plainTool);
    const accepts = (value) => z.fromJSONSchema(schema).safeParse(value).success;
    expect([accepts({ value: [1, [2]] }), accepts({ value: [{ value: 1 }] })]).toEqual([true, false]);
    expect(unwrap({ value: null })).toBeNull();
  });

  it("does not unwrap an object that has a value of its own", () => {
    expect(toWire(z.object({ value: z.int() }), plainTool).unwrap({ value: 1 })).toEqual({ value: 1 });
  });

  it("leaves tuples, and references for an unknown provider, to the prompt", () => {
    expect([toWire(z.tuple([z.int()]), plainTool), toWire(Tree, flatTool)]).toEqual([undefined, undefined]);
    expect(promptWithSchema("Go.", z.tuple([z.int()]))).toMatch(
      /^Go\.\n\n.*\n\{.*"prefixItems":\[\{"type":"integer"\}/,
    );
  });
});
