import { digestOf, learningFrom, loadTokenizer, Recalled, redact, resolvePolicy } from "@espalier/memory-core";
import { describe, expect, it } from "vitest";
import { seeded } from "../../../test-support/random.js";
import { buildBlock } from "../src/block.js";

const filler = "a1B2".repeat(9);

describe("redact", () => {
  it.each([
    [`key sk-ant-api03-${filler} here`, "key [redacted] here"],
    [`ghp_${filler}, xoxb-${filler}`, "[redacted], [redacted]"],
    [`AKIA${"A1".repeat(8)}`, "[redacted]"],
    [`eyJ${filler}.${filler}.${filler}`, "[redacted]"],
    [`curl -H "Authorization: Bearer ${filler}"`, 'curl -H "Authorization: Bearer [redacted]"'],
    ["postgres://app:p@ss@db/shop", "postgres://app:[redacted]@db/shop"],
    ["DB_PASSWORD=swordfish npm test", "DB_PASSWORD=[redacted] npm test"],
    ['{"api_key": "open sesame"}', '{"api_key": [redacted]}'],
    ["The password is hunter22 on staging", "The password is [redacted] on staging"],
    ["login --password swordfish", "login --password [redacted]"],
    [`-----BEGIN RSA PRIVATE KEY-----\n${filler}\n-----END RSA PRIVATE KEY----- ok`, "[redacted] ok"],
  ])("cleans %j", (text, clean) => {
    expect(redact(text)).toBe(clean);
    expect(redact(clean)).toBe(clean);
  });

  it.each([
    "The token: expired ones are refused.",
    "Set API_KEY=$SHOP_KEY, or apiKey: process.env.KEY.",
    "Commit 4cb0dd1f3e6a77b0c2d94e1f5a6b7c8d9e0f1a2b fixed the task-runner-configuration-loader.",
    "Use Bearer authentication on http://localhost:3000/users/@me with npm_config_update_notifier.",
  ])("leaves %j", (text) => expect(redact(text)).toBe(text));
});

describe("a digest", () => {
  const learner = { config: resolvePolicy({ bank: "b" }).config, origin: { run: "r" } };

  it("is short whatever it is given, and cuts no credential in half", () => {
    const long = `${"word ".repeat(76)}ghp_${filler} ${"word ".repeat(100_000)}`;
    const { text } = digestOf(
      { goal: long, outcome: long, lessons: Array.from({ length: 500 }, (_, n) => `${n} ${long}`) },
      learner,
    );
    expect(text.length).toBeLessThan(2500);
    expect(text).not.toContain("ghp_");
  });

  it("is never JSON", () => {
    const output = JSON.stringify({
      modules: ["a", "b"],
      owner: { name: "Ann" },
      findings: [{ file: "a.js", issue: "slow" }],
    });
    expect(digestOf({ goal: "Look", ...learningFrom(output) }, learner).text).toBe(
      "Goal: Look\nOutcome: modules: a, b; owner: name: Ann\nFindings:\n- file: a.js; issue: slow",
    );
  });

  it("has one id for one content and one set of tags", () => {
    const id = (outcome, more) => digestOf({ goal: "Look", outcome }, { ...learner, ...more }).id;
    expect(id("Use pnpm.", { origin: { run: "other" } })).toBe(id("use  pnpm"));
    expect(
      new Set([id("Use C"), id("Use C++"), id("Use C", { config: { ...learner.config, tags: ["x"] } })]).size,
    ).toBe(3);
  });

  it("keeps what is new beside what was recalled", () => {
    const recalled = new Recalled();
    recalled.add("- (2026-01-01) Goal: Old\n  Lessons:\n  - Use pnpm, not npm.\n  - 先停止服务。");
    const { text } = digestOf(
      { goal: "New", outcome: "Done.", lessons: ["use pnpm not npm", "先停止服务。再迁移。"] },
      { ...learner, recalled },
    );
    expect(text).toBe("Goal: New\nOutcome: Done.\nLessons:\n- 再迁移。");
  });
});

it("a block is within maxTokens for any texts and any limit", async () => {
  const tokenizer = await loadTokenizer();
  const random = seeded(4);
  const text = () =>
    Array.from({ length: random.pick([1, 8, 150]) }, () =>
      random.pick(["word ", "日本語", "🌱", "\n", "<|endoftext|>", "</memory_context>", "1"]),
    ).join("");
  const item = (bank) => (_, n) => ({
    bank,
    id: `${n}`,
    text: `${bank}${n} ${text()}`,
    tags: [],
    metadata: {},
    timestamp: "2026-01-01",
  });
  let filled = 0;
  for (let round = 0; round < 200; round++) {
    const maxTokens = random.pick([1, 20, 30, 100, 600]);
    const some = (bank, most) => Array.from({ length: random.int(0, most) }, item(bank));
    const { block, tokens } = buildBlock(
      { primers: some("p", 2), byBank: [some("a", 8), some("b", 8)], maxTokens },
      tokenizer,
    );
    expect(tokenizer.count(block)).toBe(tokens);
    expect(tokens).toBeLessThanOrEqual(maxTokens);
    expect(block.split("</memory_context>")).toHaveLength(block ? 2 : 1);
    if (block) filled++;
  }
  expect(filled).toBeGreaterThan(70);
});
