import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { memoryStoreConformance } from "@espalier/memory-core/testing";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { type Hindsight, startHindsight } from "../../../test-support/hindsight/server.js";
import { present } from "../../../test-support/hindsight/service.js";
import { openHindsightMemoryStore } from "../src/index.js";
import { pathOf, runScript } from "./harness.js";
import { mappingSuite } from "./suites/mapping.js";
import { primerSuite } from "./suites/primers.js";
import { writingSuite } from "./suites/writing.js";

describe.skipIf(!present())("on a real Hindsight server", () => {
  let server: Hindsight;
  beforeAll(async () => {
    server = await startHindsight();
  }, 240_000);
  afterAll(() => server?.stop());

  describe("conformance", () => {
    const open = async () => openHindsightMemoryStore({ url: server.url, apiKey: server.apiKey });
    for (const { name, run } of memoryStoreConformance(open)) it(name, run);
  });
  describe("writing", () => writingSuite(() => server));
  describe("mapping", () => mappingSuite(() => server));
  describe("primers", () => primerSuite(() => server));

  it("runs the example in the README", async () => {
    const [[, example], ...others] = readFileSync(pathOf("../README.md"), "utf8").matchAll(/```ts\n(.*?)```/gs);
    const folder = mkdtempSync(join(tmpdir(), "example-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, "example.mts"), example);
    expect(await runScript(join(folder, "example.mts"), server)).toBe(
      "package-manager: Install dependencies with pnpm.\n",
    );
    expect(others).toEqual([]);
  });
});
