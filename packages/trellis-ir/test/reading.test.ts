import { checkShape, extractJson, readReply } from "@espalier/trellis-ir";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { seeded } from "../../../test-support/random.js";
import { blocked, complete, delegate, node, parallel, sequence } from "../../../test-support/replies.mjs";
import { assignment, problems, read } from "./turns.js";

const reply = blocked('a brace }, a quote " and a fence ```');
const json = JSON.stringify(reply);

describe("a reply as models write it", () => {
  it.each([
    ["bare", json],
    ["in a fence", `\`\`\`json\n${JSON.stringify(reply, null, 2)}\n\`\`\``],
    [
      "with CRLF and a byte order mark",
      `\ufeff\`\`\`\r\n${JSON.stringify(reply, null, 2).replaceAll("\n", "\r\n")}\r\n\`\`\`\r\n`,
    ],
    ["between sentences", `Here it is: ${json} Let me know!`],
    ["after code", `I saw \`if (a) { return "b" \` and function f() {\n${json}`],
    ["after quoted config", `It has {"scripts": {"test": "x"}}, so:\n\`\`\`json\n${json}\n\`\`\``],
    ["after a fenced fragment", `\`\`\`json\n{"scripts": {\n\`\`\`\n\`\`\`json\n${json}\n\`\`\``],
    [
      "twice, with its keys in another order",
      `${json} ${JSON.stringify({ outcome: { needs: "", ...reply.outcome } })}`,
    ],
    ["twice", `${json}\nAgain:\n${JSON.stringify(reply, null, 1)}`],
  ])("is read %s", (_, text) => expect(read(text)).toEqual({ ok: true, reply }));

  it("may have nulls for optional fields and containers of one child", () => {
    const lone = node("a", "luna", "execute", { inputs: null, paths: null, critical: null });
    const reading = read({ ...delegate(sequence({ ...parallel(lone), maxConcurrency: null })), notes: null });
    expect(reading.reply).toStrictEqual({ outcome: delegate(node("a", "luna", "execute")).outcome });
    const meta = { node: "root", acceptance: ["goal"] };
    expect(read(complete(meta, { verdict: null, findings: null, result: null })).reply).toStrictEqual(complete(meta));
  });

  it.each([
    ["competing_objects", `${json}\nOr:\n${JSON.stringify(blocked("more"))}`],
    ["competing_objects", `{"outcome" 1} Sorry: ${json}`],
    ["cut_off", json.slice(0, -12)],
    [
      "cut_off",
      `\`\`\`json\n${JSON.stringify(delegate(sequence(node("a", "luna", "poc"), node("b", "luna", "poc")))).slice(0, -40)}`,
    ],
    ["cut_off", `${json} Or rather {"outcome": {"tag": "comp`],
    ["refusal", "I'm sorry, but I can't help with that."],
    ["no_json", "All tests pass now."],
    ["invalid_json", '{"a" 1}'],
    ["empty_reply", " \n"],
    ["reply_too_large", `{"outcome":${"[".repeat(5000)}${"]".repeat(5000)}}`],
    ["reply_too_large", `So: {"outcome":[${"1,".repeat(100_000)}1]}`],
    ["reply_too_large", '{"outcome":1e999}'],
    ["reply_too_large", '{"a":1} '.repeat(2000)],
  ])("fails as %s and keeps its text (%#)", (code, text) => {
    expect(read(text)).toMatchObject({ ok: false, raw: text, diagnostics: [{ code }] });
  });

  it.each([
    ["cut_off", "cut_off"],
    ["refused", "refusal"],
  ])("takes the provider's word that it was %s", (stopped, code) => {
    expect(extractJson({ text: "Let me think", stopped }).diagnostic.code).toBe(code);
  });

  it.each([
    ["too_many_paths", delegate(node("a", "luna", "execute", { paths: Array(257).fill("src") }))],
    ["invalid_path", delegate(node("a", "luna", "execute", { paths: ["a/".repeat(513)] }))],
    ["invalid_shape", delegate({ tag: "sequence", steps: Array(49_000).fill({ tag: "agent" }) })],
    ["artifact_missing", complete({ acceptance: ["goal"] }, { artifacts: ["a/../".repeat(100_000)] })],
    ["unknown_key", { ...reply, ["k".repeat(100_000)]: 1 }],
  ])("is told of %s in a few words, however large it is", (code, value) => {
    const { diagnostics } = read(value);
    expect(diagnostics[0].code).toBe(code);
    expect(JSON.stringify(diagnostics[0]).length).toBeLessThan(400);
  });

  it("gathers no problems of a value that is both deep and wide, and accepts one that has none", () => {
    const Nested = z.array(z.union([z.number(), z.lazy(() => Nested)]));
    const nest = (item) => Array.from({ length: 100 }).reduce((inner) => [inner], Array(20_000).fill(item));
    expect(checkShape(Nested, nest("text")).diagnostics).toMatchObject([
      { message: expect.stringContaining("too large") },
    ]);
    expect(checkShape(Nested, nest(1)).ok).toBe(true);
  });

  it("finds an array after a sentence", () => {
    expect(extractJson({ text: 'See a[0]. Result: [{"a":1},{"a":2}]' }, { array: true }).value).toEqual([
      { a: 1 },
      { a: 2 },
    ]);
  });

  it("drops only the nulls that a schema does not allow", () => {
    const choice = z.union([z.object({ n: z.number() }), z.object({ s: z.string(), more: z.string().optional() })]);
    const schema = z.object({ kept: z.string().nullable(), filled: z.number().default(3), choice });
    expect(checkShape(schema, { kept: null, filled: null, choice: { s: "s", more: null } }).value).toEqual({
      kept: null,
      filled: 3,
      choice: { s: "s" },
    });
  });

  it("never makes the reader throw, however it is damaged", () => {
    const whole = JSON.stringify(
      delegate(
        sequence(
          node("a", "sol", "plan"),
          parallel(node("b", "luna", "poc", { inputs: ["a"], paths: ["x"] }), node("c", "terra", "review")),
        ),
      ),
    );
    const random = seeded(1);
    const tokens = whole.match(/"[^"]*"|./g);
    const junk = ["null", "[]", "{}", "1e999", '""', '"__proto__"', '"sequence"', '"agent"', "", "{", "`"];
    let rejected = 0;
    for (let round = 0; round < 3000; round++) {
      const damaged = tokens.with(random.int(0, tokens.length - 1), random.pick(junk)).join("");
      const reading = read(damaged);
      if (!reading.ok) rejected++;
      expect(reading.ok || reading.diagnostics.length > 0, damaged).toBe(true);
    }
    expect(rejected).toBeGreaterThan(2000);
  });
});

describe("an answer", () => {
  const two = assignment({ acceptance: ["a", "b"].map((id) => ({ id, requirement: id })) });
  const judged = (id, status = "passed", evidence = ["Seen"]) => ({ id, status, evidence });
  const check = (fields, work = "research") =>
    problems(
      readReply(
        {
          output: { outcome: { tag: "complete", summary: "Done", acceptance: [judged("a"), judged("b")], ...fields } },
        },
        { assignment: { ...two, work } },
      ),
    );

  it("judges each criterion once and no other", () => {
    expect(check({ acceptance: [judged("a"), judged("a"), judged("z")] })).toEqual([
      "criterion_repeated outcome.acceptance[1].id",
      "criterion_unknown outcome.acceptance[2].id",
      "criterion_missing outcome.acceptance",
    ]);
  });

  it("has evidence for all but unknown", () => {
    expect(check({ acceptance: [judged("a", "failed", [" "]), judged("b", "unknown", [])] })).toEqual([
      "evidence_missing outcome.acceptance[0].evidence",
    ]);
  });

  it("to a review has a verdict, and findings unless it passed", () => {
    expect(check({}, "review")).toEqual(["verdict_missing outcome.verdict"]);
    expect(check({ verdict: "mixed" }, "review")).toEqual(["findings_missing outcome.findings"]);
    expect(check({ verdict: "pass" }, "review")).toEqual([]);
  });

  it("from a worker cannot be a program", () => {
    expect(problems(readReply({ output: delegate(node("a", "luna", "poc")) }, { assignment: two }))).toEqual([
      "cannot_delegate outcome.tag",
    ]);
  });
});
