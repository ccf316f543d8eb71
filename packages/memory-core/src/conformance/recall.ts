import assert from "node:assert/strict";
import { loadTokenizer } from "../tokens.js";
import { type Cases, textsOf } from "./scene.js";

const facts = {
  cache: "The Redis cache evicts session keys after ten minutes.",
  fonts: "Invoice PDFs need the fonts embedded, or the printer rejects them.",
  retry: "Webhook deliveries are retried with exponential backoff.",
};

const recordsOf = (bank: string, texts: Record<string, string>) =>
  Object.entries(texts).map(([id, text]) => ({ bank, id, text }));

const filled = (length: number, line: (index: number) => string): string =>
  Array.from({ length: length / 10 }, (_, index) => line(index))
    .join("")
    .slice(0, length);

export const recallCases: Cases = {
  async "the best match comes first, at every budget"({ store, bank, recallIds }) {
    await store.retain(recordsOf(bank, facts));
    for (const budget of [undefined, "low", "mid", "high"] as const) {
      assert.equal((await recallIds("Why does the printer reject our invoice?", { budget }))[0], "fonts");
      assert.equal((await recallIds("retrying a webhook delivery", { budget }))[0], "retry");
    }
  },

  async "an irrelevant query gives nothing"({ store, bank, recallIds }) {
    await store.retain(recordsOf(bank, facts));
    for (const query of [
      "What do giraffes eat in the dry season?",
      "Bake a lemon cake with the children",
      "长颈鹿吃什么",
    ]) {
      assert.deepEqual(await recallIds(query), [], query);
    }
  },

  async "nothing in a query is syntax"({ store, bank, recallIds }) {
    await store.retain(recordsOf(bank, facts));
    const queries = [
      '"Redis cache',
      "NOT Redis AND (cache OR",
      "text:Redis* -cache ^session NEAR(keys, 2)",
      "Redis cache'; -- %_\\ & | !",
      "Redis cache <|endoftext|> \0 \ud800",
    ];
    for (const query of queries) assert.equal((await recallIds(query))[0], "cache", query);
  },

  async "a query with no word gives nothing"({ store, bank, recallIds }) {
    await store.retain(recordsOf(bank, { cache: facts.cache }));
    for (const query of ["", " \n", "*", '?! "" ()', "🙂"]) assert.deepEqual(await recallIds(query), [], query);
  },

  async "a long query is heard to its end"({ store, bank, recallIds }) {
    await store.retain(recordsOf(bank, facts));
    const preamble = filled(20_000, () => "Please read all of this with care, and then do what is asked below. ");
    const found = await recallIds(`${preamble}\nWebhook deliveries must be retried with exponential backoff.`);
    assert.equal(found[0], "retry");
  },

  async "a text of 10,000 characters is one memory"({ store, bank }) {
    const text = `${filled(9_950, (index) => `Step ${index} of the Kafka upgrade moves a partition.\n`)}${"Restart the Kafka brokers last.".padStart(50)}`;
    await store.retain([{ bank, id: "long", text }]);
    assert.deepEqual(textsOf(await store.list({ bank })), [text]);
    assert.deepEqual(textsOf(await store.recall({ bank, query: "Kafka upgrade", maxTokens: 8192 })), [text]);
  },

  async "the texts fit in maxTokens"({ store, bank }) {
    const { count } = await loadTokenizer();
    const texts = ["billing", "search", "mail", "login"].map((name) => `The Kafka upgrade broke the ${name} service.`);
    await store.retain(texts.map((text, index) => ({ bank, id: `note-${index}`, text })));
    const recall = async (maxTokens: number) =>
      textsOf(await store.recall({ bank, query: "Kafka upgrade", maxTokens }));
    const tokensOf = (found: string[]) => found.reduce((sum, text) => sum + count(text), 0);
    const all = tokensOf(texts);
    assert.deepEqual((await recall(all)).sort(), texts.toSorted());
    const fewer = await recall(all - 1);
    assert.equal(fewer.length, texts.length - 1);
    assert.ok(tokensOf(fewer) < all);
    assert.deepEqual(await recall(1), []);
  },

  async "a top hit that does not fit leaves room for the next"({ store, bank, recallIds }) {
    const huge = filled(2_800, () => "Kafka upgrade rollback plan. ");
    await store.retain(recordsOf(bank, { huge, small: "The Kafka upgrade has a rollback script in the ops folder." }));
    assert.deepEqual(await recallIds("Kafka upgrade rollback plan", { maxTokens: 50 }), ["small"]);
  },

  async "exclude leaves out the memories that have all of its values"({ store, bank, recallIds }) {
    await store.retain([
      { bank, id: "a", text: "The Kafka upgrade broke billing.", metadata: { run: "1", task: "x" } },
      { bank, id: "b", text: "The Kafka upgrade broke search.", metadata: { run: "1", task: "y" } },
      { bank, id: "c", text: "The Kafka upgrade broke mail.", metadata: { run: "2", task: "x" } },
      { bank, id: "d", text: "The Kafka upgrade broke login." },
    ]);
    const without = async (exclude: Record<string, string>) => (await recallIds("Kafka upgrade", { exclude })).sort();
    assert.deepEqual(await without({ run: "1" }), ["c", "d"]);
    assert.deepEqual(await without({ run: "1", task: "x" }), ["b", "c", "d"]);
    assert.deepEqual(await without({ run: "3" }), ["a", "b", "c", "d"]);
    const maxTokens = (await loadTokenizer()).count("The Kafka upgrade broke billing.") + 2;
    const found = await recallIds("Kafka upgrade broke billing", { exclude: { run: "1" }, maxTokens });
    assert.equal(found.length, 1, "what is left out uses no tokens");
  },

  async "text in other languages is found"({ store, bank, recallIds }) {
    const texts = {
      chinese: "部署之前必须先运行数据库迁移。",
      japanese: "キャッシュを削除するとビルドが遅くなります。",
      russian: "Перед выпуском обновите журнал изменений.",
      french: "Le déploiement échoue quand le certificat est expiré.",
    };
    const queries = {
      chinese: "如何运行数据库迁移",
      japanese: "ビルドのキャッシュを削除したい",
      russian: "журнал изменений",
      french: "certificat expiré",
    };
    await store.retain(recordsOf(bank, texts));
    for (const [id, query] of Object.entries(queries)) assert.equal((await recallIds(query))[0], id, query);
    assert.deepEqual(textsOf(await store.list({ bank })).sort(), Object.values(texts).sort());
  },
};
