import { expect, it, vi } from "vitest";
import { idsOf, sceneOn, textsOf } from "../harness.js";

const patiently = { timeout: 60_000, interval: 100 };

export function mappingSuite(server) {
  it("shows other clients a plain document, with its origin as metadata and never as tags", async () => {
    const { bank, store, api } = sceneOn(server());
    await store.retain([{ bank, id: "run:1", text: "Lint first.", tags: ["a"], metadata: { run: "1", role: "fix" } }]);
    expect(await api("GET", "/documents/run:1")).toMatchObject({
      original_text: "Lint first.",
      tags: ["a"],
      document_metadata: { run: "1", role: "fix" },
    });
  });

  it("keeps what the server would alter or refuse", async () => {
    const { bank, store, api, recall } = sceneOn(server());
    const records = [
      { id: "a_b", text: "The \x1b[31mlinter\0 \x7f\ud800 failed.", metadata: { espalier: "mine", "k\0": "\x07" } },
      { id: "a/chunks", text: "\x1c\0", timestamp: "0001-01-01T00:00:00.000Z" },
      { id: "记".repeat(500), text: "Line one.\r\nLine ⟦hs-att:two⟧.", timestamp: "9999-12-31T00:00:00.000Z" },
      { id: "json", text: '[{"role":  "user", "content": "Hello."}]', timestamp: "9999-12-31T01:00:00.000Z" },
    ].map((record) => ({ bank, tags: [], metadata: {}, timestamp: "2024-01-01T00:00:00.000Z", ...record }));
    await store.retain(records);
    await store.retain(records);
    expect(await store.list({ bank })).toEqual([records[1], records[0], records[2], records[3]]);
    expect((await recall("the linter failed"))[0]).toEqual(records[0]);
    expect((await api("GET", "/operations?type=batch_retain")).total).toBe(records.length);
  });

  it("keeps bank names as they are where it can, and lists the rest by their own names", async () => {
    const { bank, store, api } = sceneOn(server());
    const plain = [`${bank} user-a@b`, `${bank}%40记`];
    const names = [...plain, `_${bank}`, `${bank}/x`, bank + "记".repeat(150)];
    await store.retain(names.map((name) => ({ bank: name, id: "x", text: `In ${name}.` })));
    expect((await store.banks()).filter((name) => name.includes(bank))).toEqual(names.sort());
    for (const name of plain) expect((await api("GET", "/documents/x", undefined, name)).bank_id).toBe(name);
  });

  it("keeps apart a bank and an id whose joined names are those of another pair", async () => {
    const { bank, store } = sceneOn(server());
    const records = [
      { bank, id: "a_b", text: "The Redis cache is small." },
      { bank: `${bank}_a`, id: "b", text: "The Redis cache is large." },
    ];
    for (const record of records) await store.retain([record]);
    await store.forget(records[0]);
    expect(await store.recall({ bank: records[1].bank, query: "Redis cache", maxTokens: 99 })).toMatchObject([
      records[1],
    ]);
  });

  it("reads and forgets what another client wrote", async () => {
    const { bank, store, api, recall } = sceneOn(server());
    const notes = `${"Kafka brokers restart one at a time. ".repeat(79)}\n\n${"Kafka topics keep a week of data. ".repeat(9)}`;
    const items = [
      { document_id: "ops/kafka_notes.md", content: notes, timestamp: "2023-05-01T00:00:00Z", metadata: { by: "x" } },
      { document_id: "private", content: "Kafka passwords rotate monthly.", tags: ["ops"] },
    ];
    for (const item of items) await api("POST", "/memories", { items: [item] });
    const origin = { id: "ops/kafka_notes.md", metadata: { by: "x" }, timestamp: "2023-05-01T00:00:00.000Z" };
    expect(await store.list({ bank })).toMatchObject([{ ...origin, text: notes }, { id: "private" }]);
    const [all, part] = [await recall("Kafka"), await recall("Kafka", { maxTokens: 200 })];
    expect(all).toMatchObject([{ id: origin.id, text: expect.stringMatching(/brokers.*topics|topics.*brokers/s) }]);
    expect(part).toMatchObject([{ id: origin.id, text: expect.not.stringContaining("brokers") }]);
    expect(await store.forget({ bank, id: origin.id })).toBe(true);
    expect(idsOf(await store.list({ bank }))).toEqual(["private"]);
  });

  it("gives whole memories when the server extracts facts and forms observations", async () => {
    const { bank, store, api, recall, configure } = sceneOn(server());
    await configure({ retain_extraction_mode: "concise", enable_observations: true });
    const records = [
      { id: "a", text: "The Redis cache evicts keys. Alice owns the Redis cluster.", metadata: { run: "1" } },
      { id: "b", text: "The Redis cache is warmed at night. Bob wrote that job.", tags: ["b"] },
    ].map((record) => ({ bank, ...record }));
    await store.retain(records);
    await vi.waitFor(async () => {
      const { results } = await api("POST", "/memories/recall", { query: "Redis cache" });
      expect(results.map(({ type }) => type)).toContain("observation");
      expect(textsOf(results)).toContain("The Redis cache evicts keys.");
    }, patiently);
    expect(await recall("Redis cache")).toMatchObject([records[0]]);
    expect(await recall("Redis cache", { tags: ["b"], exclude: { run: "1" } })).toMatchObject([records[1]]);
    expect(idsOf(await store.list({ bank }))).toEqual(["a", "b"]);
  });

  it("works in a bank that keeps no text of documents", async () => {
    const { bank, store, api, recall, configure } = sceneOn(server());
    await configure({ store_document_text: false });
    const record = { bank, id: "lint", text: "The linter runs first." };
    await store.retain([record]);
    await store.retain([record]);
    expect((await api("GET", "/documents/lint")).original_text).toBeFalsy();
    expect(await store.list({ bank })).toMatchObject([record]);
    expect(await recall("linter")).toMatchObject([record]);
    expect((await api("GET", "/operations?type=batch_retain")).total).toBe(1);
  });

  it("finds the subject of a long query in Chinese, and of one that is mostly code", async () => {
    const { bank, store, recall } = sceneOn(server());
    await store.retain([
      { bank, id: "chinese", text: "部署之前必须先运行数据库迁移。" },
      { bank, id: "webhook", text: "Webhook deliveries are retried with exponential backoff." },
    ]);
    const steps = Array.from({ length: 400 }, (_, index) => `第${index}步请仔细阅读说明。`);
    expect(idsOf(await recall(steps.toSpliced(200, 0, "部署之前要运行数据库迁移吗？").join("")))).toContain("chinese");
    const code = Array.from({ length: 400 }, (_, index) => `rows[${index}] = rows[${index + 1}] * 2;`);
    const query = code.toSpliced(200, 0, "// Webhook deliveries are never retried here.").join("\n");
    expect(idsOf(await recall(query))).toContain("webhook");
  });

  it("gives nothing for a query that shares only a passing word or a date", async () => {
    const { bank, store, recall } = sceneOn(server());
    const text = "Invoice PDFs need the fonts embedded, or the printer rejects them with ENOFONT.";
    await store.retain([{ bank, id: "fonts", text, timestamp: "2024-03-10" }]);
    expect(await recall("How much water do giraffes need during the dry season?")).toEqual([]);
    expect(await recall("Which giraffes were born in March 2024?")).toEqual([]);
    expect(idsOf(await recall("What is ENOFONT?"))).toEqual(["fonts"]);
  });

  it("lists more memories, primers and banks than fit on a page", async () => {
    const { bank, store, api } = sceneOn(server());
    const ids = Array.from({ length: 101 }, (_, index) => String(index).padStart(3, "0"));
    await store.putPrimer({ bank: `${bank}-first`, id: "x", text: "Oldest." });
    await api("POST", "/memories", { items: ids.map((id) => ({ document_id: id, content: `Note ${id}.` })) });
    for (const id of ids) {
      await api("POST", "/directives", { name: `espalier-primer:${id}`, content: id, is_active: false });
      await api("PUT", "", {}, `${bank}-${id}`);
    }
    expect(idsOf(await store.list({ bank })).sort()).toEqual(ids);
    expect(idsOf(await store.listPrimers({ bank }))).toEqual(ids);
    expect((await store.banks()).filter((name) => name.startsWith(bank))).toEqual([bank, `${bank}-first`]);
  });
}
