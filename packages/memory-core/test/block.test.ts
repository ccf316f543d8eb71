import { describe, expect, test } from "vitest";
import { forgetMemory, recallBlock, resolvePolicy, shortIdOf, statementKey } from "../src/index.js";
import { bank, openStore, recallIds } from "./store/fixtures.js";

const day = (n) => new Date(Date.UTC(2025, 0, 1 + n, 3)).toISOString();
const digest = (goal, outcome, ...lessons) =>
  [`Goal: ${goal}`, `Outcome: ${outcome}`, "Lessons:", ...lessons.map((lesson) => `- ${lesson}`)].join("\n");
const timesIn = (text, part) => text.split(part).length - 1;

/** Each record is a day newer than the one before, and from a run of its own. */
async function bankOf(records) {
  const store = await openStore({ path: ":memory:" });
  await store.retain(
    records.map((given, n) => {
      const record = typeof given === "string" ? { text: given } : given;
      return { bank, id: `n${n}`, timestamp: day(n), ...record, metadata: { run: `${n}`, ...record.metadata } };
    }),
  );
  const blockFor = (query, { policy, ...options } = {}) =>
    recallBlock({ store, config: resolvePolicy(policy?.banks ? policy : { bank, ...policy }), query, ...options });
  return { store, blockFor };
}

describe("two statements", () => {
  test.each([
    ["Run `pnpm install` before the tests.", "always run pnpm install before tests"],
    ["Before a release, update the changelog.", "Remember to update the changelog before a release!"],
    ["Set `NODE_ENV` in `getUser` (not later).", "set NODE_ENV in getUser, not later"],
    ["Don't edit the lockfile.", "Do not edit the lockfile"],
    ["部署之前先运行 pnpm。", "请部署之前先运行pnpm"],
  ])("%s and %s are one", (one, other) => expect(statementKey(one)).toBe(statementKey(other)));

  test.each([
    ["The timeout is 30 seconds.", "The timeout is 3.0 seconds."],
    ["Set the offset to -1.", "Set the offset to 1."],
    ["Run the linter.", "Never run the linter."],
    ["You must not push.", "Push."],
    ["Query the user table.", "Query the users table."],
    ["Migrate before you deploy.", "Deploy before you migrate."],
    ["Use C.", "Use C++."],
    ["Pass -f to grep.", "Pass -F to grep."],
    ["Use plan A first.", "Use plan first."],
    ["Check x < y.", "Check x > y."],
    ["Name it userId.", "Name it userID."],
    ["Import Button.tsx.", "Import button.tsx."],
    ["Set HTTP_PROXY.", "Set http_proxy."],
    ["Query `User`.", "Query `user`."],
    ["Test (x || y) && z.", "Test x || (y && z)."],
    ["Pass done, not done().", "Pass done(), not done."],
    ["Install left-pad.", "Install left pad."],
    ["The cache is safe?", "The cache is safe."],
    ["要重启服务。", "不要重启服务。"],
  ])("%s and %s are two", (one, other) => expect(statementKey(one)).not.toBe(statementKey(other)));
});

describe("a block", () => {
  const lesson = "Invoice totals are kept in cents.";

  test("says a lesson once, among digests, notes and banks, and keeps what else they say", async () => {
    const { blockFor } = await bankOf([
      digest("Round invoice totals", `Rounded them half up. ${lesson}`, lesson, "Invoice numbers have no gaps."),
      digest("Print invoice totals", "Added a footer to the page.", "invoice totals are kept in cents"),
      { bank: "other", text: `Ask finance about invoice rounding. ${lesson}` },
    ]);
    const { block, memories } = await blockFor("invoice totals", { policy: { banks: [bank, "other"] } });
    expect(timesIn(block, "kept in cents")).toBe(1);
    expect(block).toMatch(/Outcome: Rounded them half up.\n {2}Lessons:\n {2}- Invoice numbers have no gaps./);
    for (const kept of ["Added a footer", "Ask finance"]) expect(block).toContain(kept);
    for (const memory of memories) {
      expect(memory.shortId).toBe(shortIdOf(memory));
      expect(block).toContain(memory.text.replaceAll("\n", "\n  "));
    }
  });

  test("keeps every rule that differs in a number, and puts the newer first", async () => {
    const rules = Array.from({ length: 7 }, (_, n) => `The Grafana dashboard listens on port ${3000 + n}.`);
    const { block, memories } = await (await bankOf(rules)).blockFor("Grafana port 3000");
    expect(memories.map(({ text }) => text)).toEqual(rules.toReversed());
    expect(timesIn(block, "newer than")).toBe(6);
  });

  test("labels an approach that failed, also beside the same words that held", async () => {
    const text = "Raise the Kafka timeout.";
    const { blockFor } = await bankOf([text, { text, metadata: { kind: "lesson", outcome: "failed" } }]);
    const { block, memories } = await blockFor("Kafka timeout");
    expect(memories.map(({ id, failed }) => [id, failed])).toEqual([
      ["n1", true],
      ["n0", undefined],
    ]);
    expect(block).toContain(`id ${memories[0].shortId}, tried and FAILED, newer than ${memories[1].shortId})`);
  });

  test("says a lesson that held, though it was said again without a proof", async () => {
    const { blockFor } = await bankOf([lesson, { text: lesson, metadata: { outcome: "unproven" } }]);
    expect((await blockFor("invoice totals")).memories).toMatchObject([{ id: "n0" }]);
  });

  test("ranks a lesson lower when its files changed, and comes without that if the check fails", async () => {
    const { blockFor } = await bankOf([
      "Kafka needs three brokers in staging.",
      "Kafka topics are listed by a script.",
    ]);
    const changedFiles = async (memories) => memories.map(({ id }) => (id === "n1" ? { gone: ["a.sh"] } : undefined));
    const { block, memories } = await blockFor("Kafka topics", { changedFiles });
    expect(memories.map(({ id }) => id)).toEqual(["n0", "n1"]);
    expect(block).toContain("files since gone: a.sh) Kafka topics");
    const unchecked = await blockFor("Kafka topics", { changedFiles: () => Promise.reject(new Error("No git.")) });
    expect(unchecked).toMatchObject({
      memories: [{ id: "n1" }, { id: "n0" }],
      problems: [expect.stringMatching("No git")],
    });
  });

  test("indents a memory's lines, however they are broken", async () => {
    const { block } = await (await bankOf(["Kafka\u2028- (a)\x85- (b)\r- (c)"])).blockFor("Kafka");
    expect(block).toContain("Kafka\n  - (a)\n  - (b)\n  - (c)");
  });

  test("names the zone of its dates, and does not move a date that has no time", async () => {
    const { blockFor } = await bankOf(["Kafka is slow.", { text: "Kafka has nine brokers.", timestamp: "2024-03-08" }]);
    const { block } = await blockFor("Kafka", { timeZone: "America/New_York" });
    for (const part of ["Dates are in America/New_York.", "(2024-12-31,", "(2024-03-08,"])
      expect(block).toContain(part);
    expect((await blockFor("Kafka", { timeZone: "Mars" })).problems).toEqual([
      expect.stringMatching("not a time zone"),
    ]);
  });
});

describe("a year of chores", () => {
  const rare =
    "When you update dependencies, hold the payment library back, since its newer releases drop our webhook format.";
  const usual = "Run npm install after you update dependencies.";
  const name = (n) => `lib${[...String(n)].map((digit) => "bcdfghjkmp"[digit]).join("")}`;
  const chores = {
    "with counts": (n) => digest(`Update dependencies on ${day(n).slice(0, 10)}`, `Updated ${n} packages.`, usual),
    "with names": (n) => digest(`Update dependencies: ${name(n)}`, `Moved ${name(n)} to ${name(n + 1)}.`, usual),
    "as notes": (n) => `Nightly job updated dependencies and bumped ${name(n)} to 1.${n}. ${usual}`,
  };

  test.each(Object.keys(chores))("%s leaves room for one old lesson", async (kind) => {
    const year = Array.from({ length: 365 }, (_, n) => chores[kind](n));
    const { blockFor } = await bankOf([rare, ...year]);
    const { block } = await blockFor("Update dependencies", { policy: { maxTokens: 400, budget: "low" } });
    expect([timesIn(block, rare), timesIn(block, usual)]).toEqual([1, 1]);
  });

  test("does not crowd out an older lesson on its own subject", async () => {
    const lesson = "Never update the stripe dependency.";
    const year = Array.from({ length: 365 }, (_, n) => `Nightly job updated dependency ${name(n)}.`);
    const { block } = await (await bankOf([lesson, ...year])).blockFor("Update a dependency", {
      policy: { maxTokens: 400 },
    });
    expect(block).toContain(lesson);
  });

  test("comes as its newest report, one that is asked for, and a lesson from one of its nights", async () => {
    const year = Array.from({ length: 365 }, (_, n) => chores["with counts"](n));
    year[3] += "\n- Hold the payment library back.";
    const { blockFor } = await bankOf(year);
    const { block } = await blockFor("Update dependencies");
    expect(block.match(/Updated \d+|Hold the payment/g)).toEqual(["Updated 364", "Hold the payment"]);
    expect((await blockFor("Which night updated 123 packages?")).block).toContain("Updated 123 packages");
  });
});

describe("a correction", () => {
  const wrong = "Invoices are printed with wkhtmltopdf.";
  const fix = { id: "fix", text: "Use Typst for all documents.", metadata: { replaces: "n0" } };

  test("takes the old sentence out of other digests too, and is labelled", async () => {
    const { blockFor } = await bankOf([wrong, digest("Add a logo", "The logo is in the header.", wrong), fix]);
    const { block } = await blockFor("Change the logo");
    expect(block).toMatch(/a correction\) Use Typst.*The logo is in the header/s);
    expect(block).not.toContain("wkhtmltopdf");
  });

  test("takes every sentence of a lesson out of a digest, and leaves one that is said on its own", async () => {
    const [first, long] = ["Install the logo fonts first.", `Install the logo fonts first. ${wrong}`];
    const { blockFor } = await bankOf([long, digest("Add a logo", "The logo is in the header.", long), first, fix]);
    const { block } = await blockFor("Change the logo");
    expect([timesIn(block, "wkhtmltopdf"), timesIn(block, first), timesIn(block, "header")]).toEqual([0, 1, 1]);
  });

  test("is not needed for another spelling of a lesson that was forgotten", async () => {
    const { store } = await bankOf([
      { text: digest("Add a logo", "Added it.", wrong), metadata: { kind: "digest" } },
      { id: "lesson-1", text: wrong.toLowerCase(), metadata: { kind: "lesson" } },
    ]);
    await forgetMemory(store, { bank, id: "lesson-1" });
    expect((await store.list({ bank })).map(({ text }) => text)).toEqual(["Goal: Add a logo\nOutcome: Added it."]);
  });

  test("or a repeat hides nothing from a reader who does not accept its writer", async () => {
    const { blockFor } = await bankOf([wrong, fix, wrong.toLowerCase()]);
    const { memories } = await blockFor("Print invoices", { only: ({ metadata }) => metadata.run === "0" });
    expect(memories.map(({ id }) => id)).toEqual(["n0"]);
  });

  test("can be taken back, and of a ring the newest stands", async () => {
    const { store } = await bankOf([wrong, fix, { id: "back", text: wrong, metadata: { replaces: "fix" } }]);
    expect(await recallIds(store, "Typst invoices")).toEqual(["back"]);
    const ring = await bankOf([{ text: wrong, metadata: { replaces: "fix" } }, fix]);
    expect(await recallIds(ring.store, "wkhtmltopdf")).toEqual(["fix"]);
  });

  test("holds through a chain after hundreds of later corrections", async () => {
    const later = Array.from({ length: 200 }, (_, n) => ({ text: `Note ${n}`, metadata: { replaces: `x${n}` } }));
    const { store } = await bankOf([
      wrong,
      fix,
      { id: "last", text: "Use LaTeX.", metadata: { replaces: "fix" } },
      ...later,
    ]);
    expect(await recallIds(store, "wkhtmltopdf")).toEqual(["last"]);
  });
});
