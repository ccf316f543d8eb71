import { expect, it } from "vitest";
import { seeded } from "../../../../test-support/random.js";
import { idsOf, pathOf, runScript, sceneOn, textsOf } from "../harness.js";

const writesOn = async (api) => (await api("GET", "/operations?type=batch_retain&limit=100")).total;

/** Each writer has a memory of its own, one that all write alike, and three rounds on two that all write differently. */
function plansFor(bank, writers) {
  const version = (id, writer, round) => ({
    bank,
    id,
    // Long texts take several chunks, which the server writes in steps.
    text: `Deploy checklist ${id}, by ${writer} in round ${round}.\n`.repeat(id === "long" ? 90 : 1).trim(),
    tags: [writer],
    metadata: { writer, round: String(round) },
  });
  return writers.map((writer) => {
    const random = seeded(writer);
    const alikeIn = random.int(0, 2);
    return [0, 1, 2].map((round) => [
      version("short", writer, round),
      version("long", writer, round),
      version(writer, writer, round),
      ...(round === alikeIn ? [version("alike", writers[0], 0)] : []),
    ]);
  });
}

async function expectOneWholeVersionOfEach({ bank, store, api, recall }, writers, plans) {
  const listed = await store.list({ bank });
  expect(idsOf(listed).sort()).toEqual([...writers, "alike", "long", "short"].sort());
  const { items: facts } = await api("GET", "/memories/list?limit=1000");
  for (const { timestamp: _, ...memory } of listed) {
    const lastWrites = plans.map((plan) => plan.flat().findLast(({ id }) => id === memory.id));
    expect(lastWrites).toContainEqual(memory);
    const own = facts.filter(({ document_id }) => document_id === memory.id);
    expect(own.flatMap(({ text }) => text.trim().split("\n"))).toEqual(memory.text.split("\n"));
    expect(own.map(({ tags }) => tags)).toEqual(own.map(() => memory.tags));
  }
  for (const writer of writers) {
    const found = await recall("deploy checklist", { tags: [writer] });
    expect(new Set(found)).toEqual(new Set(listed.filter(({ tags }) => tags[0] === writer)));
  }
}

export function writingSuite(server) {
  it("leaves one whole version of each memory after many handles write at once", async () => {
    const scene = sceneOn(server());
    const writers = ["ash", "birch", "cedar", "elm"];
    const plans = plansFor(scene.bank, writers);
    await Promise.all(
      plans.map(async (plan) => {
        const handle = scene.open();
        for (const records of plan) await handle.retain(records);
      }),
    );
    await expectOneWholeVersionOfEach(scene, writers, plans);
  });

  it("leaves one whole version of each memory after many processes write at once", async () => {
    const scene = sceneOn(server());
    const writers = ["ash", "birch", "cedar"];
    const plans = plansFor(scene.bank, writers);
    await Promise.all(plans.map((plan) => runScript(pathOf("writer.ts"), server(), JSON.stringify(plan))));
    await expectOneWholeVersionOfEach(scene, writers, plans);
  });

  it("has the server work once for a record that many write at once, or again later", async () => {
    const { bank, open, api } = sceneOn(server());
    const record = { bank, id: "lint", text: "The linter runs first." };
    await Promise.all([1, 2, 3, 4, 5].map(() => open().retain([record])));
    await open().retain([record]);
    expect(await writesOn(api)).toBe(1);
  });

  it("stores a memory once when replies are lost", async () => {
    const { bank, api, recall, behindProxy } = sceneOn(server());
    const { proxy, proxied } = await behindProxy();
    const record = { bank, id: "lint", text: "The linter runs first." };
    proxy.setMode("drop-reply");
    await expect(proxied.retain([record])).rejects.toMatchObject({ code: "store_unavailable" });
    expect(await writesOn(api)).toBe(1);
    proxy.setMode("pass");
    await proxied.retain([record]);
    expect(idsOf(await recall("linter"))).toEqual(["lint"]);
    expect(await writesOn(api)).toBe(1);
  });

  it("delivers each memory exactly once after every kind of outage", async () => {
    const { bank, store, api, behindProxy } = sceneOn(server());
    const { proxy, proxied } = await behindProxy({ timeoutMs: 200 });
    const pending = [];
    for (const mode of ["down", "slow", "401", "html"]) {
      proxy.setMode(mode);
      pending.push({ bank, id: mode, text: `Learned while the server was in mode ${mode}.` });
      await expect(proxied.retain(pending)).rejects.toMatchObject({ name: "MemoryError" });
    }
    await store.retain(pending);
    await store.retain(pending);
    expect(idsOf(await store.list({ bank })).sort()).toEqual(idsOf(pending).sort());
    expect(await writesOn(api)).toBe(pending.length);
  });

  it("follows corrections back and forth, and learns again after each forget", async () => {
    const { bank, store, recall } = sceneOn(server());
    const [a, b] = ["The package manager is npm.", "The package manager is pnpm."];
    for (const text of [a, b, a, b, undefined, a, undefined, a]) {
      if (text) await store.retain([{ bank, id: "fact", text }]);
      else expect(await store.forget({ bank, id: "fact" })).toBe(true);
      expect(textsOf(await recall("package manager"))).toEqual(text ? [text] : []);
    }
  });

  it("reports a write that fails after it was accepted, stores the others, and can try it again", async () => {
    const { bank, store, configure } = sceneOn(server());
    await configure({ memory_defense: { enabled: true, rules: [{ on: "sensitive_data", action: "block" }] } });
    const records = [
      { bank, id: "token", text: `The token is ghp_${"a".repeat(36)}` },
      ...Array.from({ length: 9 }, (_, index) => ({ bank, id: `note-${index}`, text: `Note number ${index}.` })),
    ];
    await expect(store.retain(records)).rejects.toMatchObject({
      code: "memory_failed",
      message: expect.stringMatching(/did not store memory "token".*blocked by Memory Defense/),
    });
    expect(await store.list({ bank })).toHaveLength(9);
    await configure({ memory_defense: { enabled: false } });
    await store.retain(records);
    expect(await store.list({ bank })).toHaveLength(10);
  });

  it("names the fix for a wrong key, a missing key and a wrong path", async () => {
    const { bank, open } = sceneOn(server());
    const messageWith = (options) =>
      open(options)
        .list({ bank })
        .catch(({ code, message }) => `${code}: ${message}`);
    expect(await messageWith({ apiKey: "wrong" })).toMatch(/^store_refused: .*401.*Check that HINDSIGHT_API_KEY/);
    expect(await messageWith({ apiKey: undefined })).toMatch(/^store_refused: .*401.*Set HINDSIGHT_API_KEY/);
    expect(await messageWith({ url: `${server().url}/v1` })).toMatch(/^store_refused: .*404.*Check that HINDSIGHT_URL/);
  });
}
