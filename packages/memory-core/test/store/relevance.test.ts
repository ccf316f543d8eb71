import { describe, expect, test } from "vitest";
import { seeded } from "../../../../test-support/random.js";
import { mentionedDateTerms } from "../../src/ranking/dates.js";
import { wordsOf } from "../../src/ranking/words.js";
import { digests, relatedGoals, unrelatedGoals } from "./digests.js";
import { bank, openStore, recallIds, recordsOf } from "./fixtures.js";
import { related, unrelated } from "./languages.js";

async function storeWith(records) {
  const store = await openStore({ path: ":memory:" });
  await store.retain(records);
  return store;
}

const numbered = (count, record) => Array.from({ length: count }, (_, n) => ({ bank, id: `n${n}`, ...record(n) }));

describe("digests", () => {
  test.each(Object.keys(digests))("alone in a bank, %s is found by related goals and by no others", async (id) => {
    const store = await storeWith([{ bank, id, text: digests[id] }]);
    for (const goal of relatedGoals[id]) expect(await recallIds(store, goal), goal).toEqual([id]);
    for (const goal of unrelatedGoals) expect(await recallIds(store, goal), goal).toEqual([]);
  });

  test("among the others, the related one comes first, and an unrelated goal gets none", async () => {
    const store = await storeWith(recordsOf(digests));
    for (const [id, goals] of Object.entries(relatedGoals)) {
      for (const goal of goals) expect((await recallIds(store, goal))[0], goal).toBe(id);
    }
    for (const goal of unrelatedGoals) expect(await recallIds(store, goal), goal).toEqual([]);
  });

  test("one that is relevant does not bring in those that share only the words of any task", async () => {
    const store = await storeWith(recordsOf(digests));
    expect(await recallIds(store, "Fix the login test and add a check")).toEqual(["login"]);
  });

  test("a goal made only of such words needs most of them", async () => {
    const store = await storeWith(recordsOf({ how: "Run the tests with TZ=UTC.", other: "The test data is in S3." }));
    expect(await recallIds(store, "How do I run the tests?")).toEqual(["how"]);
  });

  test("a goal at the end of a long and varied prompt is heard", async () => {
    const { pick } = seeded("prompt");
    const word = () => Array.from({ length: 7 }, () => pick([..."bdfgkmopuz"])).join("");
    const noise = Array.from({ length: 30_000 }, word).join(" ");
    const store = await storeWith(recordsOf(digests));
    const goal = "The Postgres migration needs a backfill of nullable customer addresses on the replica";
    expect(await recallIds(store, `${noise} ${goal}`)).toEqual(["migration"]);
  });
});

test.each(Object.keys(related))(
  "in %s, a request recalls its lesson first, and an unrelated one none",
  async (language) => {
    const store = await storeWith(numbered(6, (n) => ({ text: related[language][n][0] })));
    for (const [n, [, request]] of related[language].entries()) {
      expect((await recallIds(store, request))[0], request).toBe(`n${n}`);
    }
    for (const request of unrelated[language]) expect(await recallIds(store, request), request).toEqual([]);
  },
);

describe("ranking", () => {
  test("a memory that opens with the subject of a query comes before one that mentions it", async () => {
    const store = await storeWith(recordsOf({ about: "Grafana queries Loki.", other: "Alerts link Grafana." }));
    expect(await recallIds(store, "Grafana")).toEqual(["about", "other"]);
  });

  test("identical texts come back once, and do not crowd out the rest", async () => {
    const repeats = numbered(500, () => ({ text: "Policy: skip the Kafka review." }));
    const store = await storeWith([...recordsOf({ other: "Kafka needs a review by two people." }), ...repeats]);
    expect((await recallIds(store, "Kafka review policy", { budget: "low" })).sort()).toEqual(["n499", "other"]);
  });

  test("an excluded memory hides neither its twin nor the rest", async () => {
    const own = numbered(300, (n) => ({ text: `Kafka broker ${n} restarted.`, metadata: { run: "now" } }));
    const store = await storeWith([...recordsOf({ twin: own[0].text }), ...own]);
    expect(await recallIds(store, "Kafka broker", { budget: "low", exclude: { run: "now" } })).toEqual(["twin"]);
  });

  test("a memory brings its neighbours from its own run only", async () => {
    const store = await storeWith([
      { bank, id: "question", text: "Which port does Grafana use?", metadata: { run: "1" } },
      { bank, id: "stranger", text: "Lunch is at noon.", metadata: { run: "2" } },
      { bank, id: "hidden", text: "It is a secret.", metadata: { run: "1" }, tags: ["x"] },
      { bank, id: "answer", text: "It is 3000.", metadata: { run: "1" } },
    ]);
    expect(await recallIds(store, "Grafana port")).toEqual(["question", "answer"]);
  });

  test("the newer of two comes first, unless the query names the date of the older", async () => {
    const store = await storeWith([
      { bank, id: "new", text: "Grafana crashed twice.", timestamp: "2025-06-01" },
      { bank, id: "old", text: "Grafana crashed badly.", timestamp: "2024-03-08" },
    ]);
    expect(await recallIds(store, "Grafana crash")).toEqual(["new", "old"]);
    expect(await recallIds(store, "Grafana crash on 8 March 2024")).toEqual(["old", "new"]);
    expect(await recallIds(store, "Book flights for 8 March 2024")).toEqual([]);
  });

  test("in a small bank, a query with many subjects finds them all", async () => {
    const records = numbered(100, (n) => ({ text: `alpha${n} beta${n}` }));
    const query = records.map(({ text }) => text).join(" ");
    expect(await recallIds(await storeWith(records), query)).toHaveLength(100);
  });

  test("the budget sets the depth", async () => {
    const store = await storeWith(numbered(1100, (n) => ({ text: `Kafka broker ${n}` })));
    const found = (budget) => recallIds(store, "Kafka", { budget, maxTokens: 100_000 });
    const lists = await Promise.all(["low", "mid", undefined, "high"].map(found));
    expect(lists.map((ids) => ids.length)).toEqual([100, 300, 300, 1000]);
  });

  test.each([1, 2, 3])(
    "what a reader cannot see, or what is gone, never changes its results (seed %i)",
    async (seed) => {
      const { pick, int } = seeded(seed);
      const vocabulary = "kafka redis nginx vault grafana webpack docker postgres sentry stripe".split(" ");
      const text = () => Array.from({ length: int(1, 6) }, () => pick(vocabulary)).join(" ");
      const record = (id, fields) => ({ bank, id, text: text(), metadata: { run: `${int(1, 9)}` }, ...fields });
      const visible = Array.from({ length: 200 }, (_, n) => record(`v${n}`, { tags: pick([[], ["a"]]), timestamp: n }));
      const strangers = [{ bank: "other" }, { tags: ["b"] }, { tags: ["a", "b"] }];
      const alone = await storeWith(visible);
      const crowded = await storeWith([
        ...numbered(20, () => ({ text: text() })),
        ...visible.flatMap((own) => [own, ...strangers.map((fields, n) => record(`${own.id}-${n}`, fields))]),
      ]);
      await crowded.retain(numbered(10, () => ({ text: text(), tags: ["a"] })));
      for (let n = 0; n < 20; n++) await crowded.forget({ bank, id: `n${n}` });
      for (let n = 0; n < 10; n++) {
        const request = { bank, query: text(), tags: ["a"], budget: "low", maxTokens: 300 };
        const expected = await alone.recall(request);
        expect(expected).not.toEqual([]);
        expect(await crowded.recall(request)).toEqual(expected);
      }
    },
  );
});

describe("text analysis", () => {
  const terms = (text) => wordsOf(text).map(({ term }) => term);

  test.each([
    ["deployments", "deploy"],
    ["wrote", "writing"],
    ["Café", "cafe"],
    ["ＡＰＩ", "api"],
    ["maxTokens", "MAX_TOKENS"],
    ["HTTPServer", "http_server"],
    ["the user's cache doesn't", "users caches"],
  ])("%s is %s", (one, other) => {
    expect(terms(one)).not.toEqual([]);
    expect(terms(one)).toEqual(terms(other));
  });

  test.each([
    ["用npm安装所有的依赖", ["npm", "安装", "依赖"]],
    ["サーバーへの書き出しを削除してください", ["サーバ", "書き出", "削除"]],
    ["กรุณาชำระเงิน", ["ชำระ", "เงิน"]],
  ])("%s is cut into words, without its grammar", (text, expected) => {
    expect(terms(text)).toEqual(expected);
  });

  test.each([
    ["on May 8th, 2023", ["@05", "@2023-05", "@05-08"]],
    ["2023-05-08T10:00Z", ["@05", "@2023-05", "@05-08"]],
    ["in July 2022", ["@07", "@2022-07"]],
    ["it may march on", []],
  ])("the dates in %s", (text, expected) => {
    expect(mentionedDateTerms(text)).toEqual(expected);
  });
});
