import assert from "node:assert/strict";
import { type Cases, idsOf, type Scene, textsOf } from "./scene.js";

const query = "database migrations";
const sixTags = ["a", "b", "c", "d", "e", "f"];
const tagged = [
  { id: "none", tags: [], text: "Database migrations run in one transaction." },
  { id: "a", tags: ["a"], text: "Database migrations need a backup first." },
  { id: "ab", tags: ["b", "a"], text: "Database migrations are numbered by date." },
  { id: "odd", tags: ["a,b", 'é "%_'], text: "Database migrations lock the accounts table." },
  { id: "six", tags: sixTags, text: "Database migrations never drop a column." },
];
const readers: [tags: string[] | undefined, sees: string[]][] = [
  [undefined, ["none"]],
  [[], ["none"]],
  [["b"], ["none"]],
  [["A"], ["none"]],
  [["a"], ["a", "none"]],
  [
    ["a", "b"],
    ["a", "ab", "none"],
  ],
  [
    ["z", "b", "a"],
    ["a", "ab", "none"],
  ],
  [
    ["a,b", 'é "%_'],
    ["none", "odd"],
  ],
  [sixTags.slice(0, 5), ["a", "ab", "none"]],
  [sixTags, ["a", "ab", "none", "six"]],
];

async function assertHoldsOnly({ store }: Scene, expected: { bank: string; id: string; text: string }): Promise<void> {
  const { bank, id } = expected;
  const reads = {
    list: await store.list({ bank }),
    recall: await store.recall({ bank, query, maxTokens: 2048 }),
  };
  for (const [operation, found] of Object.entries(reads)) {
    const seen = found.map((memory) => ({ bank: memory.bank, id: memory.id, text: memory.text }));
    assert.deepEqual(seen, [expected], `${operation} in ${bank}`);
  }
  if (store.history) assert.deepEqual(await store.history({ bank, id }), []);
}

export const isolationCases: Cases = {
  async "no operation on memories reaches another bank"(scene) {
    const { store, bank, recallIds } = scene;
    const [other, unused] = [scene.bankEndingIn("-other"), scene.bankEndingIn("-unused")];
    const mine = { bank, id: "same", text: "Database migrations run before the deploy." };
    await store.retain([mine, { bank: other, id: "same", text: "Database migrations run after the deploy." }]);
    await store.retain([{ bank: other, id: "same", text: "Database migrations run at night." }]);
    await assertHoldsOnly(scene, mine);

    assert.deepEqual(await recallIds(query, { bank: unused }), []);
    assert.deepEqual(await store.list({ bank: unused }), []);
    assert.equal(await store.forget({ bank: unused, id: "same" }), false);
    assert.equal(await store.forget({ bank: other, id: "same" }), true);
    await assertHoldsOnly(scene, mine);
    assert.deepEqual(
      (await store.banks()).filter((name) => name.startsWith(bank)),
      [bank],
    );
  },

  async "no operation on primers reaches another bank"({ store, bank, bankEndingIn }) {
    const other = bankEndingIn("-other");
    const mine = { bank, id: "same", text: "Write short commit subjects.", tags: [] };
    await store.putPrimer(mine);
    assert.deepEqual(await store.primers({ bank: other, ids: ["same"] }), []);
    assert.deepEqual(await store.listPrimers({ bank: other }), []);
    assert.equal(await store.forgetPrimer({ bank: other, id: "same" }), false);

    await store.putPrimer({ bank: other, id: "same", text: "Write long commit subjects." });
    assert.deepEqual(await store.primers({ bank, ids: ["same"] }), [mine]);
    assert.equal(await store.forgetPrimer({ bank: other, id: "same" }), true);
    assert.deepEqual(await store.listPrimers({ bank }), [mine]);
    assert.deepEqual(
      (await store.banks()).filter((name) => name.startsWith(bank)),
      [bank],
    );
  },

  async "bank names that look alike stay apart"(scene) {
    const records = ["/a", "%2Fa", "/A", "%", "/../ 'x\"?#", "/记忆é"].map((suffix, index) => ({
      bank: scene.bankEndingIn(suffix),
      id: "same",
      text: `Database migrations take ${index + 2} minutes.`,
    }));
    await scene.store.retain(records);
    for (const record of records) await assertHoldsOnly(scene, record);
    const banks = (await scene.store.banks()).filter((name) => name.startsWith(scene.bank));
    assert.deepEqual(banks, records.map(({ bank }) => bank).sort());
  },

  async "ids that look alike stay apart"({ store, bank }) {
    const ids = ["a/b", "a%2Fb", "A/b", "%", "..", 'it\'s "x"?#', "记忆é"];
    await store.retain(ids.map((id, index) => ({ bank, id, text: `Database migrations take ${index + 2} minutes.` })));
    for (const [index, id] of ids.entries()) {
      assert.deepEqual(idsOf(await store.list({ bank })).sort(), ids.slice(index).sort());
      assert.equal(await store.forget({ bank, id }), true, id);
    }
    const primerIds = ["a/b", "a%2Fb", "记 'é\""];
    for (const id of primerIds) await store.putPrimer({ bank, id, text: `Primer ${id}` });
    assert.deepEqual(
      textsOf(await store.primers({ bank, ids: primerIds })),
      primerIds.map((id) => `Primer ${id}`),
    );
  },

  async "a reader recalls a memory only when it holds all of that memory's tags"({ store, bank, recallIds }) {
    await store.retain(tagged.map((record) => ({ bank, ...record })));
    for (const [tags, sees] of readers) {
      assert.deepEqual((await recallIds(query, { tags })).sort(), sees, `a reader with ${JSON.stringify(tags)}`);
    }
    assert.equal((await store.list({ bank })).length, tagged.length, "list ignores the tag rule");
  },

  async "a reader gets a primer only when it holds all of that primer's tags"({ store, bank }) {
    for (const primer of tagged) await store.putPrimer({ bank, ...primer });
    for (const [tags, sees] of readers) {
      const found = await store.primers({ bank, ids: idsOf(tagged), tags });
      assert.deepEqual(idsOf(found).sort(), sees, `a reader with ${JSON.stringify(tags)}`);
    }
    assert.equal((await store.listPrimers({ bank })).length, tagged.length, "listPrimers ignores the tag rule");
  },

  async "primers and memories do not mix, even under one id"({ store, bank }) {
    const memory = "Database migrations run before the deploy.";
    await store.retain([{ bank, id: "same", text: memory }]);
    assert.deepEqual(await store.primers({ bank, ids: ["same"] }), []);
    await store.putPrimer({ bank, id: "same", text: "Database migrations are reviewed twice." });
    assert.deepEqual(textsOf(await store.list({ bank })), [memory]);
    assert.deepEqual(textsOf(await store.recall({ bank, query, maxTokens: 2048 })), [memory]);
    await store.forget({ bank, id: "same" });
    assert.deepEqual(idsOf(await store.listPrimers({ bank })), ["same"]);
  },
};
