import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { LatestRequest } from "../store/contract.js";
import { type Cases, idsOf, textsOf } from "./scene.js";

const invalid = { name: "MemoryError", code: "invalid_memory" };

/** Bytes that a database cannot compress to fit an index. */
const noise = (length: number, seed: string): Buffer =>
  createHash("shake256", { outputLength: length }).update(seed).digest();
const unrepeating = (length: number): string => noise(length / 2, "word").toString("hex");
/** Characters of three bytes. */
const wide = (length: number, seed: string): string =>
  String.fromCodePoint(...Array.from(noise(length, seed), (byte) => 0x4e00 + byte * 79));

export const writeCases: Cases = {
  async "a record comes back whole and in normal form, through any handle"({ store, bank, open }) {
    const text = '  Goal: fix the "release" script\n\nLessons:\n- Tag the release before publishing. 🚀\n';
    const metadata = { run: "run-1", task: "a/b", "any key": "é" };
    const record = { bank, id: "release", text, metadata };
    await store.retain([{ ...record, tags: ["b", "a", "b"], timestamp: "2024-03-01T12:00:00.250+02:00" }]);
    const expected = [{ ...record, tags: ["a", "b"], timestamp: "2024-03-01T10:00:00.250Z" }];
    const other = await open();
    assert.deepEqual(await other.list({ bank }), expected);
    assert.deepEqual(await other.recall({ bank, query: "release script", tags: ["a", "b"], maxTokens: 512 }), expected);
  },

  async "the latest memories, where a store gives them, are the end of its list without tallies"({ store, bank }) {
    if (!store.latest) return;
    const texts = ['Run "npm CI" first', "先停止服务\nÉTÉ 50%", "A tally", 'Say "kind":"tally" and npm ci'];
    const metadata = (index: number) => ({ kind: index === 2 ? "tally" : "note", run: `Night${index}` });
    const timestamps = [3000, 1000, 2000, 3000];
    await store.retain(
      texts.map((text, at) => ({ bank, id: `n${at}`, text, metadata: metadata(at), timestamp: timestamps[at] })),
    );
    const latest = async (request: Partial<LatestRequest>) => {
      const found = await store.latest?.({ bank, limit: 9, only: () => true, ...request });
      return [...idsOf(found?.memories ?? []), found?.unread];
    };
    assert.deepEqual(await latest({}), ["n3", "n0", "n1", 0]);
    assert.deepEqual(await latest({ limit: 1, only: ({ id }) => id !== "n3" }), ["n0", 1]);
    for (const mentioning of ["été 停止 50%", "N1 nIGHT1"]) assert.ok((await latest({ mentioning })).includes("n1"));
    assert.ok((await latest({ mentioning: '"NPM ci"' })).includes("n0"));
  },

  async "any string comes back unchanged"({ store, bank }) {
    const odd = [
      "\0",
      "\ud800 \udfff",
      "e\u0301 🚀\ufeff",
      "\r\n\u001b",
      "\\u0000 \\",
      "'; -- $$ $& \"",
      unrepeating(4000),
    ];
    const records = odd.map((piece, index) => ({
      bank,
      id: `note-${index}`,
      text: `The Kafka upgrade left ${piece}`,
      tags: [],
      metadata: { run: piece, [`key ${piece.slice(0, 20)}`]: piece },
      timestamp: `202${index}-01-01T00:00:00.000Z`,
    }));
    await store.retain(records);
    assert.deepEqual(await store.list({ bank }), records);
    const found = await store.recall({ bank, query: `Kafka upgrade ${odd.slice(0, -1).join(" ")}`, maxTokens: 20_000 });
    assert.deepEqual(
      found.toSorted((a, b) => a.id.localeCompare(b.id)),
      records,
    );

    const primer = { bank, id: "odd", text: odd.join(""), tags: [] };
    await store.putPrimer(primer);
    assert.deepEqual(await store.primers({ bank, ids: ["odd"] }), [primer]);
    if (!store.history) return;
    await store.retain(records.map((record) => ({ ...record, text: "Corrected." })));
    for (const record of records) assert.deepEqual(await store.history(record), [record]);
  },

  async "the longest names work, in the widest characters"({ store, bank: start, bankEndingIn }) {
    const bank = bankEndingIn(wide(200 - start.length, "bank"));
    const tags = [..."abcdef"].map((seed) => wide(200, seed)).sort();
    const primer = { bank, id: wide(500, "id"), text: "The linter runs first.", tags };
    const record = { ...primer, metadata: {}, timestamp: "2024-01-01T00:00:00.000Z" };
    await store.retain([record]);
    await store.putPrimer(primer);
    assert.deepEqual(await store.recall({ bank, query: "when does the linter run", tags, maxTokens: 512 }), [record]);
    assert.deepEqual(await store.primers({ bank, ids: [primer.id], tags }), [primer]);
    assert.equal(await store.forget(record), true);
  },

  async "list gives the oldest first"({ store, bank }) {
    await store.retain([]);
    await store.retain([
      { bank, id: "a", text: "Learned today." },
      { bank, id: "b", text: "Learned first.", timestamp: new Date("2020-01-01") },
      { bank, id: "c", text: "Learned second.", timestamp: Date.UTC(2021, 0) },
    ]);
    assert.deepEqual(idsOf(await store.list({ bank })), ["b", "c", "a"]);
  },

  async "a repeated write changes nothing, not even the timestamp"({ store, bank, open, recallIds }) {
    const record = { bank, id: "lint", text: "The linter runs first.", tags: ["a", "b"], metadata: { x: "1", y: "2" } };
    await store.retain([record, record]);
    const before = await store.list({ bank });
    assert.equal(before.length, 1);
    await sleep(20);
    await (await open()).retain([{ ...record, tags: ["b", "a"], metadata: { y: "2", x: "1" } }]);
    assert.deepEqual(await store.list({ bank }), before);
    assert.deepEqual(await recallIds("when does the linter run", { tags: ["a", "b"] }), ["lint"]);
    if (store.history) assert.deepEqual(await store.history({ bank, id: "lint" }), []);
  },

  async "writing an id again corrects the memory"({ store, bank }) {
    const [old, corrected] = ["The package manager is npm.", "The package manager is pnpm."];
    const recall = async () => textsOf(await store.recall({ bank, query: "package manager npm", maxTokens: 512 }));
    await store.retain([{ bank, id: "fact", text: old }]);
    await store.retain([{ bank, id: "fact", text: corrected }]);
    assert.deepEqual(await recall(), [corrected]);
    assert.deepEqual(textsOf(await store.list({ bank })), [corrected]);
    if (store.history) assert.deepEqual(textsOf(await store.history({ bank, id: "fact" })), [old]);
    await store.retain([{ bank, id: "fact", text: old }]);
    assert.deepEqual(await recall(), [old], "a correction can be taken back");
  },

  async "a correction replaces tags and metadata"({ store, bank, recallIds }) {
    const record = { bank, id: "fact", text: "The package manager is pnpm." };
    await store.retain([{ ...record, tags: ["a"], metadata: { run: "1", task: "x" } }]);
    await store.retain([{ ...record, tags: ["b"], metadata: { run: "2" } }]);
    assert.deepEqual(await recallIds("package manager", { tags: ["a"] }), []);
    const found = await store.recall({ bank, query: "package manager", tags: ["b"], maxTokens: 512 });
    assert.deepEqual(
      found.map(({ tags, metadata }) => ({ tags, metadata })),
      [{ tags: ["b"], metadata: { run: "2" } }],
    );
  },

  async "the last record for an id in one call wins"({ store, bank }) {
    await store.retain(["Use npm.", "Use pnpm."].map((text) => ({ bank, id: "fact", text })));
    assert.deepEqual(textsOf(await store.list({ bank })), ["Use pnpm."]);
  },

  async "forgetting removes a memory and its history, and it can be learned again"({ store, bank, recallIds }) {
    const record = { bank, id: "port", text: "The staging server listens on port 8081." };
    await store.retain([{ ...record, text: "The staging server listens on port 8080." }]);
    await store.retain([record]);
    assert.equal(await store.forget({ bank, id: "port" }), true);
    assert.equal(await store.forget({ bank, id: "port" }), false);
    assert.deepEqual(await recallIds("staging server port"), []);
    assert.deepEqual(await store.list({ bank }), []);
    if (store.history) assert.deepEqual(await store.history({ bank, id: "port" }), []);
    await store.retain([record]);
    assert.deepEqual(await recallIds("staging server port"), ["port"]);
  },

  async "primers come back verbatim in the order asked, and can be replaced and forgotten"({ store, bank }) {
    const style = { bank, id: "style", text: "# Style\n\n  Indent with two spaces. 缩进\n", tags: [] };
    const layout = { bank, id: "layout", text: "One package per folder.", tags: [] };
    await store.putPrimer({ ...style, text: "Indent with tabs.", tags: ["old"] });
    for (const primer of [style, layout]) await store.putPrimer(primer);
    assert.deepEqual(await store.primers({ bank, ids: ["style", "missing", "layout"] }), [style, layout]);
    assert.deepEqual(await store.primers({ bank, ids: ["layout", "style"] }), [layout, style]);
    assert.deepEqual(await store.primers({ bank, ids: [] }), []);
    assert.equal(await store.forgetPrimer({ bank, id: "style" }), true);
    assert.equal(await store.forgetPrimer({ bank, id: "style" }), false);
    assert.deepEqual(await store.listPrimers({ bank }), [layout]);
  },

  async "one bad record stops the whole call"({ store, bank }) {
    const good = { bank, id: "good", text: "The linter runs first." };
    const faults = [{ text: " \n" }, { id: "" }, { bank: "" }, { tags: [..."abcdefg"] }, { timestamp: "yesterday" }];
    for (const fault of faults) await assert.rejects(store.retain([good, { ...good, id: "bad", ...fault }]), invalid);
    await assert.rejects(store.putPrimer({ ...good, text: "" }), invalid);
    assert.deepEqual(await store.list({ bank }), []);
    assert.deepEqual(await store.listPrimers({ bank }), []);
  },

  async "concurrent writers leave one whole record for each id"({ store, bank, open }) {
    const writers = ["ash", "birch", "cedar"];
    const version = (writer: string, id: string) => ({
      bank,
      id,
      text: `The deploy checklist ${id} was written by ${writer}.`,
      tags: [writer],
      metadata: { writer },
    });
    const repeated = { ...version("ash", "repeated"), timestamp: "2024-01-01" };
    const handles = await Promise.all(writers.map(async (writer) => ({ writer, handle: await open() })));
    await Promise.all(
      handles.map(({ writer, handle }) =>
        handle.retain([version(writer, "shared"), version(writer, writer), repeated]),
      ),
    );
    const reads = [
      await store.list({ bank }),
      await store.recall({ bank, query: "deploy checklist", tags: writers, maxTokens: 4096 }),
    ];
    for (const found of reads) {
      assert.deepEqual(idsOf(found).sort(), [...writers, "repeated", "shared"]);
      for (const { timestamp: _, ...record } of found)
        assert.deepEqual(record, version(record.tags[0] ?? "", record.id));
    }
    const [listed, recalled] = reads.map((found) => found.find(({ id }) => id === "shared"));
    assert.deepEqual(recalled, listed, "list and recall agree on the winner");
  },

  async "an aborted call rejects, and the write is safe to repeat"({ store, bank, recallIds }) {
    const record = { bank, id: "lint", text: "The linter runs first." };
    const signal = AbortSignal.abort();
    await assert.rejects(store.retain([record], { signal }));
    await assert.rejects(store.recall({ bank, query: "linter", maxTokens: 512, signal }));
    await assert.rejects(store.primers({ bank, ids: ["style"], signal }));

    const controller = new AbortController();
    const interrupted = store.retain([record], { signal: controller.signal });
    controller.abort();
    await Promise.allSettled([interrupted]);
    await store.retain([record]);
    assert.deepEqual(await recallIds("when does the linter run"), ["lint"]);
  },
};
