// The Memory page of the built command, on each store.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import pg from "pg";
import { describe, expect, it, onTestFinished } from "vitest";
import { startFaultProxy } from "../../../test-support/hindsight/faults.js";
import { startHindsight } from "../../../test-support/hindsight/server.js";
import { startPostgres } from "../../../test-support/postgres/server.js";
import { describeWith } from "../../../test-support/services.js";
import { setUp } from "../../cli/test/harness.js";
import { openTab, patience, press, shows, useBrowser } from "./harness.js";

const command = [process.execPath, fileURLToPath(new URL("../../cli/bin/espalier.js", import.meta.url))];
const configWith = (tags) => `export default { memory: { bank: "shop", tags: ${JSON.stringify(tags)} } };`;
const lines = (...items) => items.map((item) => JSON.stringify(item)).join("\n");

const bank = lines(
  { type: "primer", id: "style", text: "Use tabs." },
  { text: "Invoices are rounded to whole cents.", timestamp: "2019-06-15T12:00:00Z" },
  { text: 'Invoices in the "Été" shop have no tax.', tags: ["team:eu"], timestamp: "2020-06-15T12:00:00Z" },
  { text: "A count of invoices.", metadata: { kind: "tally" }, tags: ["espalier:tally"] },
);

describeWith("chromium")("the Memory page", () => {
  const open = useBrowser();

  async function listsSearchesAndForgets(env) {
    const repo = setUp({ env, files: { "espalier.config.mjs": configWith([]) } });
    const memory = async (args, stdin) => {
      const { code, stdout, stderr } = await repo.espalier(["memory", ...args], { command, stdin });
      expect(code, stderr).toBe(0);
      return stdout;
    };
    await memory(["import", "-"], bank);
    const server = repo.start(["ui", "--workflow", "trellis", "--port", "0"], { command });
    await expect.poll(() => server.seen.stdout || server.seen.stderr, patience).toMatch(/^http.*\n/);
    const page = await open(`${server.seen.stdout.trim()}#page=memory`);
    const main = page.getByRole("main");
    await shows(main, /2 memories · 1 primer\s+Use tabs.*Été.*2020.*whole cents.*2019/s);

    await page.getByLabel("Search for").fill('"ÉTÉ" invoice');
    await press(page, "Search");
    await shows(main, /1 memory\s+Invoices in the/);
    await page.getByLabel("Search for").fill("invoices");
    await page.getByLabel("Match").selectOption("recall");
    await shows(main, /1 memory · recalled with no tags\s+Invoices are rounded/);

    await memory(["add", "Send invoices on Mondays."]);
    writeFileSync(join(repo.cwd, "espalier.config.mjs"), configWith(["team:eu"]));
    await press(page, "Search");
    await shows(main, "3 memories · recalled with the config's tags: team:eu");

    await main.getByRole("listitem").filter({ hasText: "Mondays" }).getByRole("button").click();
    await press(page, "Forget for good");
    await shows(main.getByRole("status"), /^2 memories.*Forgot “Send invoices/s);
    return { page, server };
  }

  /** `hang` resolves to the way to let the store answer again. */
  async function outlivesAHang({ page, server }, hang) {
    const main = page.getByRole("main");
    await page.clock.install();
    async function saysSo() {
      await shows(main, /Reading the memory store|has not answered/);
      await page.clock.runFor(5000);
      await shows(main.getByRole("alert"), "has not answered for 5 seconds");
    }
    const release = await hang();
    await press(page, "Search");
    await saysSo();
    await openTab(page, "Experiments");
    await shows(main, "No run outside an experiment");
    await page.goBack();
    await saysSo();
    await release(() => press(page, "Try again"));
    await shows(main, "2 memories");

    await hang();
    await press(page, "Search");
    await saysSo();
    server.child.kill("SIGTERM");
    expect((await server.done).code).toBe(0);
  }

  describe("on SQLite", () => {
    it("lists, searches the present state, and forgets", () => listsSearchesAndForgets({}));
  });

  describeWith("postgres")("on Postgres", () => {
    it("does the same, and outlives a table that stays locked", async () => {
      const postgres = await startPostgres();
      onTestFinished(() => postgres.stop());
      const url = await postgres.createDatabase();
      const ui = await listsSearchesAndForgets({ ESPALIER_DATABASE_URL: url });
      const locker = new pg.Client({ connectionString: url });
      await locker.connect();
      onTestFinished(() => locker.end());
      await outlivesAHang(ui, async () => {
        await locker.query("BEGIN; LOCK espalier_memory.scopes");
        return (retry) => retry().then(() => locker.query("ROLLBACK"));
      });
    });
  });

  describeWith("hindsight")("on Hindsight", () => {
    it("does the same, and outlives a server that never answers", async () => {
      const hindsight = await startHindsight();
      onTestFinished(() => hindsight.stop());
      const proxy = await startFaultProxy(hindsight.url);
      onTestFinished(() => proxy.close());
      const ui = await listsSearchesAndForgets({ HINDSIGHT_URL: proxy.url, HINDSIGHT_API_KEY: hindsight.apiKey });
      await outlivesAHang(ui, () => {
        proxy.setMode("slow");
        return (retry) => {
          proxy.setMode("pass");
          return retry();
        };
      });
    }, 300_000);
  });
});
