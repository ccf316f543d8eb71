import { MockEmbeddingModelV3 } from "ai/test";
import Sqlite from "better-sqlite3";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { loadMiniLm } from "../../../../test-support/embeddings/model.mjs";
import * as service from "../../../../test-support/embeddings/service.js";
import { openSqliteMemoryStore } from "../../src/sqlite.js";
import { memoryStoreConformance } from "../../src/testing.js";
import { digests, unrelatedGoals } from "./digests.js";
import { bank, openStore, recallIds, recordsOf, tempPath } from "./fixtures.js";
import { concepts, texts, toyModel } from "./toy-model.js";

describe("with a scripted model", () => {
  test("meaning obeys banks, tags, exclude, correction and forgetting", async () => {
    const path = tempPath();
    const embeddingModel = toyModel();
    const store = await openStore({ path, embeddingModel });
    await store.retain([
      ...recordsOf(texts, { metadata: { task: "1" } }),
      { bank, id: "tagged", text: "A puppy barks.", tags: ["x"] },
      { bank: "other", id: "foreign", text: "A puppy digs." },
    ]);
    expect(await recallIds(store, "hound")).toEqual(["dog"]);
    expect(await recallIds(store, "teapot")).toEqual([]);
    expect(await recallIds(store, "hound", { tags: ["x"], exclude: { task: "1" } })).toEqual(["tagged"]);
    await store.retain(recordsOf({ dog: "The kitten sleeps." }));
    expect(await recallIds(store, "hound")).toEqual([]);
    await store.forget({ bank, id: "car" });
    const db = new Sqlite(path);
    expect(db.prepare("SELECT count(*) FROM vectors").pluck().get()).toBe(3);
    db.close();
    expect(Math.max(...embeddingModel.doEmbedCalls.map(({ values }) => values.length))).toBe(4);
  });

  test("memories written with no model, or with another, are embedded once when they are needed", async () => {
    const path = tempPath();
    await (await openStore({ path })).retain(recordsOf({ dog: texts.dog }));
    const models = [
      toyModel(),
      toyModel({ modelId: "b", axes: concepts.toReversed() }),
      toyModel({ axes: [/x/, ...concepts] }),
    ];
    const stores = await Promise.all(models.map((embeddingModel) => openStore({ path, embeddingModel })));
    await stores[1].retain(recordsOf({ car: texts.car }));
    for (const store of [...stores, ...stores]) {
      expect(await recallIds(store, "hound")).toEqual(["dog"]);
      expect(await recallIds(store, "automobile")).toEqual(["car"]);
    }
    for (const { doEmbedCalls } of models) {
      expect(doEmbedCalls.flatMap(({ values }) => values).filter((text) => text === texts.dog)).toHaveLength(1);
    }
  });

  test("an outage loses no write, and is made good afterwards", async () => {
    const before = vi.fn().mockRejectedValue(new Error("quota"));
    const onEmbeddingError = vi.fn();
    const store = await openStore({ embeddingModel: toyModel({ before }), onEmbeddingError });
    await store.retain(recordsOf(texts));
    expect(await recallIds(store, "puppy")).toEqual(["dog"]);
    expect(onEmbeddingError.mock.calls.map(([error]) => error.message)).toEqual(["quota", "quota"]);
    before.mockResolvedValue(undefined);
    expect(await recallIds(store, "hound")).toEqual(["dog"]);
  });

  test("a text that the model refuses does not hold back the others", async () => {
    const before = (values) => values.includes(texts.car) && Promise.reject(new Error("refused"));
    const onEmbeddingError = vi.fn();
    const store = await openStore({ embeddingModel: toyModel({ before }), onEmbeddingError });
    await store.retain(recordsOf(texts));
    for (let round = 0; round < 3; round++) expect(await recallIds(store, "hound")).toEqual(["dog"]);
    expect(onEmbeddingError).toHaveBeenCalledTimes(2);
  });

  test.each([[[]], [[[Number.NaN]]], [[[]]], [undefined]])("the answer %j warns once", async (embeddings) => {
    const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    const store = await openStore({ embeddingModel: new MockEmbeddingModelV3({ doEmbed: { embeddings } }) });
    await store.retain(recordsOf(texts));
    expect(await recallIds(store, "puppy")).toEqual(["dog"]);
    expect(warn).toHaveBeenCalledTimes(1);
  });

  test("a model that never answers can be aborted, and does not stop recall", async () => {
    const controller = new AbortController();
    const before = () => new Promise(() => controller.abort());
    const onEmbeddingError = vi.fn();
    const store = await openStore({ embeddingModel: toyModel({ before }), onEmbeddingError });
    await expect(store.retain(recordsOf(texts), controller)).rejects.toHaveProperty("name", "AbortError");
    expect(await recallIds(store, "puppy")).toEqual(["dog"]);
    expect(onEmbeddingError.mock.calls).toEqual([[new Error("no answer within 2000 ms")]]);
  });
});

describe.skipIf(!service.present())("with all-MiniLM-L6-v2", () => {
  let embeddingModel: unknown;
  let path: string;
  beforeAll(async () => {
    embeddingModel = await loadMiniLm();
  });

  test("a goal in other words finds its digest, and an unrelated goal finds none", async () => {
    const [semantic, lexical] = [await openStore({ embeddingModel }), await openStore()];
    for (const store of [semantic, lexical]) await store.retain(recordsOf(digests));
    const goals = {
      login: "Sign-in authentication is intermittently unreliable",
      docker: "Shrink our container size",
      csv: "Download purchases as a spreadsheet",
    };
    for (const [id, goal] of Object.entries(goals)) {
      expect(await recallIds(lexical, goal), goal).toEqual([]);
      expect(await recallIds(semantic, goal), goal).toEqual([id]);
    }
    for (const goal of unrelatedGoals) expect(await recallIds(semantic, goal), goal).toEqual([]);
  });

  for (const { name, run } of memoryStoreConformance(() => openSqliteMemoryStore({ path, embeddingModel }))) {
    test(name, () => {
      path = tempPath();
      return run();
    });
  }
});
