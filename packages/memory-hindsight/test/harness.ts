import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";
import { startFaultProxy } from "../../../test-support/hindsight/faults.js";
import { openHindsightMemoryStore } from "../src/index.js";

export const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
export const idsOf = (items) => items.map(({ id }) => id);
export const textsOf = (items) => items.map(({ text }) => text);

export function closing(resource) {
  onTestFinished(() => resource.close());
  return resource;
}

/** What one test needs of the shared server: a new bank, a store, and the server's own API for that bank. */
export function sceneOn({ url, apiKey }) {
  const bank = `test-${randomUUID()}`;
  const open = (options) => closing(openHindsightMemoryStore({ url, apiKey, ...options }));
  const store = open();
  const api = async (method, path, body, inBank = bank) => {
    const response = await fetch(`${url}/v1/default/banks/${encodeURIComponent(inBank)}${path}`, {
      method,
      headers: { authorization: `Bearer ${apiKey}`, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
    return response.json();
  };
  return {
    bank,
    store,
    open,
    api,
    recall: (query, request) => store.recall({ bank, query, maxTokens: 4096, ...request }),
    async configure(updates) {
      await api("PUT", "", {});
      await api("PATCH", "/config", { updates });
    },
    async behindProxy(options) {
      const proxy = closing(await startFaultProxy(url));
      return { proxy, proxied: open({ url: proxy.url, ...options }) };
    },
  };
}

/** A loopback server for faults that the real one cannot be made to show. `answer` gives `[status, json, headers]`. */
export async function fakeServer(answer) {
  const requests = [];
  const server = createServer(async (incoming, outgoing) => {
    const { method, headers } = incoming;
    const url = new URL(incoming.url, "http://localhost");
    const request = { method, url, headers, body: JSON.parse((await text(incoming)) || "null") };
    requests.push(request);
    const [status, json, replyHeaders] = answer(request, requests.length);
    outgoing.writeHead(status, replyHeaders).end(JSON.stringify(json));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

/** Runs a TypeScript file on the packages' sources, in a process of its own, and gives what it printed. */
export async function runScript(file, { url, apiKey }, ...args) {
  const names = ["memory-core", "memory-hindsight", "tool-context"];
  const alias = Object.fromEntries(names.map((name) => [`@espalier/${name}`, pathOf(`../../${name}/src/index.ts`)]));
  const env = { HINDSIGHT_URL: url, HINDSIGHT_API_KEY: apiKey, JITI_ALIAS: JSON.stringify(alias) };
  const jiti = pathOf("../../../node_modules/.bin/jiti");
  return (await promisify(execFile)(process.execPath, [jiti, file, ...args], { env })).stdout;
}
