import assert from "node:assert/strict";
import { type Cases, idsOf } from "./scene.js";

const old = { id: "old", text: "Invoices are printed with wkhtmltopdf." };
const correction = (id: string, replaces: string, text: string) => ({ id, text, metadata: { replaces } });

export const correctionCases: Cases = {
  async "the last of a chain of corrections answers for the first, and nothing is destroyed"(scene) {
    const { store, bank, recallIds } = scene;
    const chain = [old, correction("next", "old", "Use Puppeteer."), correction("last", "next", "Use Typst.")];
    await store.retain(chain.map((record) => ({ bank, ...record })));
    assert.deepEqual(await recallIds("printing invoices with wkhtmltopdf"), ["last"]);
    assert.deepEqual(idsOf(await store.list({ bank })).sort(), ["last", "next", "old"]);
    await store.forget({ bank, id: "last" });
    assert.deepEqual(await recallIds("printing invoices with wkhtmltopdf"), ["next"]);
  },

  async "a correction hides a memory only from those who can see the correction"({ store, bank, recallIds }) {
    const { metadata, ...fix } = correction("fix", "old", "Use Typst.");
    await store.retain([
      { bank, ...old },
      { bank, ...fix, tags: ["a"], metadata: { ...metadata, run: "1" } },
    ]);
    assert.deepEqual(await recallIds("wkhtmltopdf invoices"), ["old"]);
    const found = await store.recall({ bank, query: "wkhtmltopdf invoices", tags: ["a"], maxTokens: 100 });
    assert.deepEqual(
      found.map(({ id, tags }) => [id, tags]),
      [["fix", ["a"]]],
    );
    assert.deepEqual(await recallIds("wkhtmltopdf invoices", { tags: ["a"], exclude: { run: "1" } }), []);
  },
};
