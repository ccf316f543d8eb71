import { expect, it, vi } from "vitest";
import { sceneOn, textsOf } from "../harness.js";

export function primerSuite(server) {
  it("gives a mental model as a primer, under the tag rule, unless a written primer has its id", async () => {
    const { bank, store, api } = sceneOn(server());
    await store.retain([{ bank, id: "cache", text: "The Redis cache evicts keys.", tags: ["a"] }]);
    const model = { id: "cache", name: "Cache", source_query: "Redis cache", tags: ["a"] };
    const { operation_id } = await api("POST", "/mental-models", model);
    await vi.waitFor(async () => expect((await api("GET", `/operations/${operation_id}`)).status).toBe("completed"), {
      timeout: 60_000,
    });
    const primer = { bank, id: "cache", text: (await api("GET", "/mental-models/cache")).content, tags: ["a"] };
    expect(await store.primers({ bank, ids: ["..", "cache/history", "cache"], tags: ["a", "b"] })).toEqual([primer]);
    expect(await store.primers({ bank, ids: ["cache"], tags: ["b"] })).toEqual([]);
    expect(await store.listPrimers({ bank })).toEqual([primer]);

    await store.putPrimer({ bank, id: "cache", text: "Written." });
    expect(textsOf(await store.primers({ bank, ids: ["cache"], tags: ["a"] }))).toEqual(["Written."]);
    expect(textsOf(await store.listPrimers({ bank }))).toEqual(["Written."]);
    expect(await store.forgetPrimer({ bank, id: ".." })).toBe(false);
    expect(await store.forgetPrimer({ bank, id: "cache" })).toBe(true);
    expect(await store.listPrimers({ bank })).toEqual([]);
    expect(await store.list({ bank })).toHaveLength(1);
  });

  it("leaves out a mental model that has no text", async () => {
    const { bank, store, api } = sceneOn(server());
    const { operation_id } = await api("POST", "/mental-models", { id: "empty", name: "Empty", source_query: "Any" });
    await vi.waitFor(
      async () => expect((await api("GET", `/operations/${operation_id}`)).status).toMatch(/completed|failed/),
      { timeout: 60_000 },
    );
    await api("POST", "/mental-models/empty/clear");
    expect(await store.primers({ bank, ids: ["empty"] })).toEqual([]);
    expect(await store.listPrimers({ bank })).toEqual([]);
  });

  it("keeps one inactive directive for a primer that many write at once, and leaves other directives be", async () => {
    const { bank, store, open, api } = sceneOn(server());
    await api("PUT", "", {});
    await api("POST", "/directives", { name: "style", content: "Be brief." });
    const texts = [1, 2, 3, 4, 5].map((number) => `Version\0 ${number}`);
    await Promise.all(texts.map((text) => open().putPrimer({ bank, id: "style", text })));
    const primers = await store.listPrimers({ bank });
    expect(primers).toHaveLength(1);
    expect(texts).toContain(primers[0].text);
    const { items } = await api("GET", "/directives?active_only=false");
    expect(items.map(({ is_active }) => is_active).sort()).toEqual([false, true]);
    await store.forgetPrimer({ bank, id: "style" });
    expect((await api("GET", "/directives?active_only=false")).items).toMatchObject([{ content: "Be brief." }]);
  });
}
