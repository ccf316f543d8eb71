import { once } from "node:events";
import { createServer } from "node:http";
import { pipeline } from "node:stream";
import { inspect } from "node:util";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { startFaultProxy } from "../../../test-support/hindsight/faults.js";
import { hindsightFromEnv, openHindsightMemoryStore } from "../src/index.js";
import { closing, fakeServer, idsOf } from "./harness.js";

const apiKey = "key-that-must-not-show";
const [bank, id] = ["bank", "id"];
const record = { bank, id, text: "The linter runs first." };
const search = { bank, query: "linter", maxTokens: 100 };
const calls = {
  retain: (store, signal) => store.retain([record], { signal }),
  recall: (store, signal) => store.recall({ ...search, signal }),
  primers: (store, signal) => store.primers({ bank, ids: [id], signal }),
  banks: (store) => store.banks(),
  list: (store) => store.list({ bank }),
  forget: (store) => store.forget({ bank, id }),
  putPrimer: (store) => store.putPrimer(record),
  listPrimers: (store) => store.listPrimers({ bank }),
  forgetPrimer: (store) => store.forgetPrimer({ bank, id }),
};

async function behindProxy(mode, options) {
  const proxy = closing(await startFaultProxy());
  proxy.setMode(mode);
  return { proxy, store: closing(openHindsightMemoryStore({ url: proxy.url, apiKey, ...options })) };
}

async function answering(answer, options) {
  const { url, requests } = await fakeServer(answer);
  return { requests, store: closing(openHindsightMemoryStore({ url, apiKey, ...options })) };
}

async function expectFailure(call, code, message) {
  const error = await call.catch((reason) => reason);
  expect(error).toMatchObject({ name: "MemoryError", code, message: expect.stringMatching(message) });
  expect(inspect(error, { depth: null })).not.toContain(apiKey);
}

describe("a server in trouble", () => {
  it("is not read without end", async () => {
    function* endless() {
      for (;;) yield Buffer.alloc(2 ** 20, " ");
    }
    const server = createServer((_, outgoing) => pipeline(endless, outgoing, () => {})).listen(0, "127.0.0.1");
    await once(closing(server), "listening");
    const store = closing(openHindsightMemoryStore({ url: `http://127.0.0.1:${server.address().port}` }));
    await expectFailure(store.banks(), "store_unavailable", /not a Hindsight reply/);
  });

  it.each([
    ["down", "store_unavailable", /could not be reached .* Start the server/],
    ["slow", "store_unavailable", /did not answer within 50 ms/],
    ["401", "store_refused", /HTTP 401 .* HINDSIGHT_API_KEY/],
    ["html", "store_unavailable", /not a Hindsight reply.* HINDSIGHT_URL/],
  ])("fails every call with cause and fix when it is %s", async (mode, code, message) => {
    const { store } = await behindProxy(mode, mode === "slow" ? { timeoutMs: 50 } : {});
    for (const call of Object.values(calls)) await expectFailure(call(store), code, message);
  });

  it.each([
    [200, {}, "store_unavailable", /not a Hindsight reply/],
    [404, undefined, "store_refused", /HTTP 404\. Check that HINDSIGHT_URL/],
    [500, { detail: `Bad header:\nBearer ${apiKey}` }, "store_unavailable", /500 \(Bad header: Bearer \[key\]\)/],
    [422, { detail: [{ loc: ["body", "x"], msg: "too big", input: apiKey }] }, "store_refused", /\(body.x: too big\)/],
    [422, { detail: { violations: ["rule"] } }, "store_refused", /violations/],
  ])("fails every call when it answers %i %j", async (status, json, code, message) => {
    const { store } = await answering(() => [status, json]);
    for (const call of Object.values(calls)) await expectFailure(call(store), code, message);
  });

  it("follows no redirect", async () => {
    const elsewhere = await fakeServer(() => [200, { results: [] }]);
    const { store } = await answering(() => [307, {}, { location: elsewhere.url }]);
    for (const call of Object.values(calls)) await expectFailure(call(store), "store_refused", /final address/);
    expect(elsewhere.requests).toEqual([]);
  });

  it("asks a busy server again only when the time that it names is within the timeout", async () => {
    const busyFor = (seconds, times) => (_, count) =>
      count <= times ? [503, { detail: "Busy" }, { "retry-after": seconds }] : [200, { results: [] }];
    expect(await (await answering(busyFor("0", 2))).store.recall(search)).toEqual([]);
    await expectFailure((await answering(busyFor("0", 3))).store.recall(search), "store_unavailable", /503 \(Busy\)/);
    await expectFailure((await answering(busyFor("3600", 1))).store.recall(search), "store_unavailable", /503/);
  });

  it("waits out a pause that is as long as the timeout", async () => {
    const paused = (_, count) => (count === 1 ? [503, {}, { "retry-after": "30" }] : [200, { results: [] }]);
    const { store, requests } = await answering(paused);
    const signal = AbortSignal.timeout(300);
    await expect(store.recall({ ...search, signal })).rejects.toHaveProperty("name", "TimeoutError");
    expect(requests.length).toBeLessThan(2);
  });

  it.each(["retain", "recall", "primers"])("ends %s with the reason of its signal", async (name) => {
    const { store, proxy } = await behindProxy("slow", { timeoutMs: 600_000 });
    const [controller, reason] = [new AbortController(), new Error("Enough")];
    const call = calls[name](store, controller.signal);
    await vi.waitFor(() => expect(proxy.requests).toHaveLength(1), { timeout: 60_000 });
    controller.abort(reason);
    await expect(call).rejects.toBe(reason);
  });

  it("ends the calls under way when it is closed, and takes no more", async () => {
    const { store } = await behindProxy("slow", { timeoutMs: 600_000 });
    const call = store.banks();
    await store.close();
    await expectFailure(call, "store_refused", /is closed/);
    await expectFailure(store.banks(), "store_refused", /is closed/);
  });
});

describe("a write that does not complete", () => {
  /** Each operation that is posted gets the next outcome. With `keepsDocument`, its document appears all the same. */
  const worker = (outcomes, { keepsDocument } = {}) => {
    const operations = new Map();
    let item = null;
    return ({ method, url, body }) => {
      if (method === "POST") {
        if (!operations.has(body.operation_id)) operations.set(body.operation_id, outcomes[operations.size]);
        [item] = body.items;
        return [200, { success: true }];
      }
      if (url.pathname.includes("/operations/")) {
        return [200, operations.get(url.pathname.split("/").at(-1)) ?? { status: "not_found" }];
      }
      if (!(keepsDocument && item)) return [404, { detail: "Document not found" }];
      return [
        200,
        {
          id,
          original_text: item.content,
          document_metadata: item.metadata,
          created_at: "",
          updated_at: `${operations.size}`,
        },
      ];
    };
  };
  const operationsIn = (requests) => new Set(requests.flatMap(({ body }) => body?.operation_id ?? [])).size;

  it("fails alone when the server refuses its content at once", async () => {
    const working = worker([{ status: "completed" }]);
    const { store, requests } = await answering((request) =>
      request.body?.items[0].document_id === id ? [422, { detail: "Too long" }] : working(request),
    );
    await expectFailure(store.retain([record, { ...record, id: "next" }]), "memory_failed", /"id" .*\(Too long\)/);
    expect(operationsIn(requests)).toBe(2);
  });

  describe.each([false, true])("when its document appears: %s", (keepsDocument) => {
    it("gives the server's reason, and is done afresh by the next call", async () => {
      const outcomes = [
        { status: "failed", error_message: "No quota" },
        { status: "cancelled" },
        { status: "completed" },
      ];
      const { store, requests } = await answering(worker(outcomes, { keepsDocument }));
      await expectFailure(store.retain([record]), "memory_failed", /memory "id" in bank "bank" \(No quota\)/);
      await expectFailure(store.retain([record]), "memory_failed", /\(cancelled\)/);
      await store.retain([record]);
      expect(operationsIn(requests)).toBe(3);
    });

    it("is sent three times, and then after waits that double", async () => {
      const start = Date.parse("2027-01-01T00:00:00Z");
      vi.useFakeTimers({ toFake: ["Date"], now: start });
      onTestFinished(() => vi.useRealTimers());
      const refusal = { status: "failed", error_message: "Refused", updated_at: "2027-01-01T00:00:00+00:00" };
      const { store, requests } = await answering(
        worker([...Array(4).fill(refusal), { status: "completed" }], { keepsDocument }),
      );
      const sentAfter = async (minutes, message) => {
        vi.setSystemTime(start + minutes * 60_000);
        await expectFailure(store.retain([record]), "memory_failed", message);
        return operationsIn(requests);
      };
      for (const count of [1, 2, 3]) expect(await sentAfter(0, /\(Refused\)/)).toBe(count);
      expect(await sentAfter(9, /\(Refused\).* not sent again before 2027-01-01T00:10/)).toBe(3);
      expect(await sentAfter(10, /\(Refused\)/)).toBe(4);
      expect(await sentAfter(19, /before 2027-01-01T00:20/)).toBe(4);
      vi.setSystemTime(start + 20 * 60_000);
      await store.retain([record]);
    });

    it("is given up after retainTimeoutMs, and joined by the next call", async () => {
      const { store, requests } = await answering(worker([{ status: "processing" }], { keepsDocument }), {
        retainTimeoutMs: 50,
      });
      for (const _ of [1, 2]) await expectFailure(store.retain([record]), "store_unavailable", /not finished .* 50 ms/);
      expect(operationsIn(requests)).toBe(1);
    });
  });
});

describe("replies that must not be taken at their word", () => {
  it("drops results that the reader may not see, and observations", async () => {
    const fact = (name, fields) => ({ id: name, document_id: name, text: `The linter runs ${name}.`, ...fields });
    const results = [
      fact("merged", { tags: ["a", "b"] }),
      fact("observation", { type: "observation", document_id: null }),
      fact("visible", { tags: ["a"] }),
      fact("no-document", { document_id: null }),
    ];
    const { store, requests } = await answering(() => [200, { results, items: [] }]);
    expect(idsOf(await store.recall({ ...search, tags: ["a"], budget: "high" }))).toEqual(["visible", "no-document"]);
    expect(requests[0].body.budget).toBe("high");
  });

  it("drops the placeholder of a mental model", async () => {
    const model = { id, content: "Generating content...\n" };
    const { store } = await answering(({ url }) => {
      if (url.pathname.endsWith("/directives")) return [200, { items: [] }];
      return [200, url.pathname.endsWith(id) ? model : { items: [model] }];
    });
    expect([await calls.primers(store), await calls.listPrimers(store)]).toEqual([[], []]);
  });

  it("shortens a query until the server takes it", async () => {
    const { store, requests } = await answering(({ body: { query } }) =>
      query.length > 100
        ? [400, { detail: `Query too long: ${query.length} tokens exceeds maximum of 100.` }]
        : [200, { results: [] }],
    );
    await store.recall({ ...search, query: Array.from({ length: 500 }, (_, n) => `Fix module${n}.`).join(" ") });
    expect(requests.at(-1).body.query).toMatch(/^Fix module0\..{20,85}$/s);
  });

  it("misses no primer when a deletion shifts the pages", async () => {
    const models = Array.from({ length: 150 }, (_, index) => ({ id: `m${1000 + index}`, content: "Text" }));
    const { store } = await answering(({ url }, count) => {
      if (url.pathname.endsWith("/directives")) return [200, { items: [] }];
      if (count === 2) models.shift();
      const offset = Number(url.searchParams.get("offset"));
      return [200, { items: models.slice(offset, offset + 100), total: models.length }];
    });
    expect(idsOf(await store.listPrimers({ bank }))).toEqual(expect.arrayContaining(idsOf(models)));
  });
});

describe("configuration", () => {
  it("gives no store without a URL", () => {
    for (const env of [{}, { HINDSIGHT_URL: " ", HINDSIGHT_API_KEY: apiKey }]) {
      expect(hindsightFromEnv(env)).toBeUndefined();
    }
  });

  it("takes its waits from the environment", async () => {
    const { proxy } = await behindProxy("slow");
    const open = (env) => closing(hindsightFromEnv({ HINDSIGHT_URL: proxy.url, ...env }));
    const store = open({ HINDSIGHT_TIMEOUT_MS: " 50 ", HINDSIGHT_RECALL_TIMEOUT_MS: "35000" });
    expect(store.recallTimeoutMs).toBe(35_000);
    await expectFailure(store.banks(), "store_unavailable", /within 50 ms.*HINDSIGHT_TIMEOUT_MS/);
    expect(() => open({ HINDSIGHT_RECALL_TIMEOUT_MS: "30s" })).toThrow(/RECALL_TIMEOUT_MS is not a whole number/);
  });

  it("makes no request until it is used, and keeps the URL's path", async () => {
    const { url, requests } = await fakeServer(() => [200, { banks: [] }]);
    const store = closing(hindsightFromEnv({ HINDSIGHT_URL: ` ${url}/memory/ `, HINDSIGHT_API_KEY: `${apiKey}\n` }));
    await store.banks();
    expect(requests.map((each) => [each.url.pathname, each.headers.authorization])).toEqual([
      ["/memory/v1/default/banks", `Bearer ${apiKey}`],
    ]);
    expect(store.id).toBe(`hindsight:${url}/memory`);
  });

  it.each([
    [{ url: "localhost:8888" }, /Set HINDSIGHT_URL to one such as http:\/\/localhost:8888/],
    [{ url: apiKey }, /not an http or https URL/],
    [{ url: `http://me:${apiKey}@localhost` }, /put any key in HINDSIGHT_API_KEY/],
    [{ url: `http://localhost?key=${apiKey}` }, /put any key in HINDSIGHT_API_KEY/],
    [{ apiKey: `${apiKey}\nmore` }, /Set HINDSIGHT_API_KEY to the key alone/],
    [{ timeoutMs: 0 }, /timeoutMs/],
    [{ timeout: 5 }, /timeout/],
  ])("refuses %j", async (options, message) => {
    const open = async () => openHindsightMemoryStore({ url: "http://localhost", ...options });
    await expectFailure(open(), "store_refused", message);
  });
});
