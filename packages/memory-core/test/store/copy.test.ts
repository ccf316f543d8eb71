import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { describeWith } from "../../../../test-support/services.js";
import { copySqliteMemoryToPostgres } from "../../src/postgres.js";
import { digests } from "./digests.js";
import { bank, openStore, recallIds, recordsOf, tempPath } from "./fixtures.js";
import { openPostgres, usePostgres } from "./postgres-fixtures.js";
import { texts, toyModel } from "./toy-model.js";

async function everything(store) {
  const found = [];
  for (const bank of await store.banks()) {
    const memories = await store.list({ bank });
    const histories = await Promise.all(memories.map((memory) => store.history(memory)));
    const recalled = await store.recall({ bank, query: "Kafka login broker", tags: ["x"], maxTokens: 2048 });
    found.push({ memories, histories, recalled, primers: await store.listPrimers({ bank }) });
  }
  return found;
}

const textsOf = (memories) => memories.map(({ text }) => text);

describeWith("postgres")("copying a SQLite file to Postgres", () => {
  const server = usePostgres();
  async function setUp(options = {}) {
    const [path, url] = [tempPath(), await server.createDatabase()];
    const file = await openStore({ path, ...options });
    return { file, url, copy: () => copySqliteMemoryToPostgres({ path, url }) };
  }

  test("brings everything, once, even when two copies race", async () => {
    const { file, url, copy } = await setUp();
    await file.retain(recordsOf(digests, { metadata: { run: "1" }, timestamp: "2024-05-08" }));
    const long = (id) => ({ bank: "long", id, text: `Kafka ${id} ${"broker ".repeat(9000)}`, tags: ["x"] });
    await file.retain([..."abcdefgh"].map(long));
    for (const text of ["Kafka \0", "Kafka \ud800", "Kafka \0"]) await file.retain(recordsOf({ odd: text }));
    await file.putPrimer({ bank: "only primers", id: "style", text: "Tabs \0", tags: ["x"] });
    const memories = Object.keys(digests).length + 9;

    const [one, two] = await Promise.all([copy(), copy()]);
    expect([one.memories + two.memories, one.primers + two.primers]).toEqual([memories, 1]);
    expect(await copy()).toEqual({ memories: 0, primers: 0, skipped: memories + 1, conflicts: [] });
    expect(await everything(await openPostgres(url))).toEqual(await everything(file));
  });

  test("brings the embeddings", async () => {
    const { file, url, copy } = await setUp({ embeddingModel: toyModel() });
    await file.retain(recordsOf(texts));
    await copy();
    const embeddingModel = toyModel();
    expect(await recallIds(await openPostgres(url, { embeddingModel }), "hound")).toEqual(["dog"]);
    expect(embeddingModel.doEmbedCalls.flatMap(({ values }) => values)).not.toContain(texts.dog);
  });

  test("a repeat adds what is new in the file, and undoes nothing that was done in Postgres", async () => {
    const { file, url, copy } = await setUp();
    await file.retain(recordsOf({ here: "Old.", there: "Old.", gone: "Secret." }, { timestamp: "2020-01-01" }));
    await file.putPrimer({ bank, id: "gone", text: "Secret." });
    await copy();
    const store = await openPostgres(url);
    await store.retain(recordsOf({ there: "Corrected in Postgres." }, { timestamp: "2019-01-01" }));
    await Promise.all([store.forget({ bank, id: "gone" }), store.forgetPrimer({ bank, id: "gone" })]);
    await file.retain(recordsOf({ here: "Corrected in the file.", more: "New." }));

    expect(await copy()).toEqual({ memories: 2, primers: 0, skipped: 3, conflicts: [] });
    expect(textsOf(await store.list({ bank }))).toEqual(["Corrected in Postgres.", "Corrected in the file.", "New."]);
    expect(textsOf(await store.history({ bank, id: "here" }))).toEqual(["Old."]);
    expect(await store.listPrimers({ bank })).toEqual([]);
  });

  test("of two versions the newer stands and the other is history, and Postgres keeps its primers", async () => {
    const { file, url, copy } = await setUp();
    const store = await openPostgres(url);
    const version = (id, year) => ({ bank, id, text: `From ${year}.`, timestamp: `${year}-01-01` });
    await store.retain([version("a", 2020), version("b", 2022)]);
    await file.retain([version("a", 2021), version("b", 2021)]);
    await store.putPrimer({ bank, id: "style", text: "Spaces." });
    await file.putPrimer({ bank, id: "style", text: "Tabs." });

    expect((await copy()).conflicts).toEqual([
      { kind: "memory", bank, id: "b" },
      { kind: "primer", bank, id: "style" },
    ]);
    expect(textsOf(await store.list({ bank }))).toEqual(["From 2021.", "From 2022."]);
    expect(textsOf(await store.history({ bank, id: "a" }))).toEqual(["From 2020."]);
    expect(textsOf(await store.history({ bank, id: "b" }))).toEqual(["From 2021."]);
    expect(textsOf(await store.listPrimers({ bank }))).toEqual(["Spaces."]);
  });

  test("a missing file is refused, not created", async () => {
    const path = tempPath();
    await expect(copySqliteMemoryToPostgres({ path, url: await server.createDatabase() })).rejects.toThrow(
      "no such file",
    );
    expect(existsSync(path)).toBe(false);
  });
});
