import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, it } from "vitest";
import { task } from "../../../test-support/run-events.js";
import { describeWith } from "../../../test-support/services.js";
import {
  expectAccessible,
  hasStatus,
  openTab,
  patience,
  region,
  runIdOf,
  serve,
  shows,
  useBrowser,
} from "./harness.js";
import { scrollOf, serveStores } from "./serve-stores.js";

const replies = new URL("../../../test-support/replies.mjs", import.meta.url).href;
const hostile = '<img src=x onerror="alert(1)">';
const experiment = `import { writeFileSync } from "node:fs";
import { complete, delegate, node } from "${replies}";
const agent = {
  id: "scripted",
  async generate({ task: { meta: { trellis } }, workspace }) {
    const works = trellis.phase === "worker";
    if (works) writeFileSync(await workspace() + "/fence.txt", "painted");
    const output = trellis.phase === "initial" ? delegate(node("paint", "luna", "execute")) : complete(trellis);
    return { output, usage: { inputTokens: 90, outputTokens: 10, usd: works ? 0.5 : 0 } };
  },
};
export default {
  name: "paint",
  trellis: { agents: { sol: agent, fable: agent, terra: agent, luna: agent }, checks: [], maxConcurrency: 1 },
  arms: { baseline: {}, recall: { memory: { bank: "shop" } } },
  memories: ["Paint the fence green."],
  cases: ["a", "b", ${JSON.stringify(hostile)}].map((id) => ({ id, prompt: "Paint the fence" })),
  scorers: [{ name: "green", passAt: 1, score: ({ descriptor, case: { id } }) => ({ score: "memoryConfig" in descriptor, detail: id }) }],
  repetitions: 1,
};`;

async function saved(page, link) {
  const saving = page.waitForEvent("download");
  await openTab(page, link);
  return readFileSync(await (await saving).path(), "utf8");
}

describeWith("chromium")("an experiment's report", () => {
  const open = useBrowser();

  it("shows in the UI and as one file, and each figure leads to its runs", async () => {
    const ui = await serve({ files: { "paint.mjs": experiment } });
    const page = await open(ui.url);
    await openTab(page, "Experiments");
    await shows(page.getByRole("main"), "None yet");
    const file = join(ui.base, "report.html");
    const { code, stderr } = await ui.espalier(
      "experiment",
      "run",
      "paint.mjs",
      "--id",
      "one",
      "--keep-banks",
      "--html",
      file,
    );
    expect(code, stderr).toBe(0);
    await page.getByLabel("Group agent tasks by").selectOption("retain");
    await shows(page.getByRole("main"), "No run outside an experiment has called an agent yet");
    await expectAccessible(page);
    await page.getByRole("navigation", { name: "Experiments" }).getByRole("link").click();
    await page.getByLabel("Group agent tasks by").selectOption("bank");
    await page.reload();
    await shows(region(page, "Agent tasks by bank"), /shop\s+recall\s+9\s+3\s+100%/);

    const alone = await open(pathToFileURL(file).href);
    for (const view of [alone, page]) {
      await shows(view.locator(".findings"), "no clear difference in success from baseline (+100 points;");
      await shows(region(view, "Case by case"), hostile);
      expect([await view.locator("main img").count(), await view.locator("figure").count()]).toEqual([0, 3]);
      await region(view, "Arms").getByRole("link", { name: "100% (3/3)" }).click();
      await shows(region(view, "Runs of recall"), /success.*one\.recall\.r1\.c1/s);
      await view.getByRole("link", { name: "baseline, place 2: 0%" }).press("Enter");
      await shows(region(view, "Runs of baseline"), "failed a scorer");
      await view.getByText("What the scorers said").click();
      await expectAccessible(view);
    }

    await page.getByLabel("Compare").selectOption("baseline");
    await page.getByLabel("Against", { exact: false }).first().selectOption("recall");
    await shows(region(page, "baseline against recall"), /False successes\s+\+100 points/);
    for (const [title, start] of Object.entries({
      "Agent tasks by bank": /^arm,bank,tasks.*\nrecall,shop,9,1/s,
      "baseline against recall": /^arm,measure.*\nbaseline,success,3,-1/,
      "Differences from baseline": /^arm,measure.*\nrecall,success,3,1/,
      Arms: /^arm,trials,successes/,
      "Learning curve": /^arm,from,to/,
      Runs: /^arm,case,repetition.*one\.recall\.r1\.c1/s,
    }))
      expect(await saved(page, `Save as CSV: ${title}`)).toMatch(start);

    const trial = region(page, "Runs of recall").getByRole("link", { name: "one.recall.r1.c2" });
    await trial.scrollIntoViewIfNeeded();
    await page.evaluate("new Promise(requestAnimationFrame)");
    const place = await scrollOf(page);
    await trial.click();
    await hasStatus(page, /succeeded/i);
    await page.goBack();
    await trial.waitFor();
    await expect.poll(() => scrollOf(page), patience).toBe(place);

    await page.getByRole("link", { name: "a, baseline, repetition 1: failed a scorer" }).click();
    await hasStatus(page, /failed green/i);
    await openTab(page, "Review");
    await shows(page.getByRole("main"), "fence.txt");
    const apply = page.getByRole("button", { name: /^Apply/ });
    expect(await apply.count()).toBe(0);
    await page.getByRole("link", { name: "the experiment one" }).click();
    await page.getByRole("link", { name: "a, recall, repetition 1: success" }).click();
    await hasStatus(page, /succeeded/i);
    await openTab(page, "Review");
    await apply.waitFor();
    expect(runIdOf(page)).toBe("one.recall.r1.c1");
    const listed = async (query) => (await (await fetch(`${ui.url}api/runs?q=${query}`)).json()).total;
    expect([await listed(""), await listed("one.recall")]).toEqual([1, 3]);
    expect((await fetch(`${ui.url}api/experiments/nothing/view`)).status).toBe(404);
    expect((await fetch(`${ui.url}api/experiments/one/view?by=colour`)).status).toBe(400);
    const { runs } = await (await fetch(`${ui.url}api/runs`)).json();
    expect(runs[0].spend.usd).toBe(3);

    await openTab(page, "Memory");
    const [bank] = await ui.json("memory", "banks");
    await page.getByLabel("Bank").selectOption(bank);
    await shows(page.getByRole("main"), /can only be read.*Paint the fence green/s);
    expect(await page.getByRole("button", { name: "Forget" }).count()).toBe(0);
    const [{ id }] = await ui.json("memory", "list", "--bank", bank);
    const headers = { "Content-Type": "application/json", Origin: new URL(ui.url).origin };
    const forgetting = await fetch(`${ui.url}api/memory/forget`, {
      method: "POST",
      headers,
      body: JSON.stringify({ bank, id }),
    });
    expect(forgetting.status).toBe(409);
  });

  it("follows the ordinary runs while their table is open, in one format, and saves it with its total", async () => {
    const { url, journal } = await serveStores();
    const page = await open(`${url}#page=experiments`);
    await shows(page.getByRole("main"), "No run outside an experiment");
    async function record(writer, { role, usd, status }) {
      const usage = { inputTokens: 90, outputTokens: 10, usd };
      const events = task(role, { role, phase: "worker" }, { usage }, { kind: "agent" });
      for (const event of [...events, { type: "run.ended", status }]) await writer.append(event);
      await writer.release();
    }
    const begin = (runId) => journal.create(runId, { type: "run.started", workflow: "plain" });
    await record(await begin("one"), { role: "sol", usd: 2, status: "succeeded" });
    await record(await begin("two"), { role: "terra", usd: 0.06, status: "failed" });
    const table = region(page, "Agent tasks by role");
    await shows(table, /sol.*\$2\.00\s.*terra.*\$0\.06\s.*Total.*\$2\.06\s/s);
    await record(await journal.claim("two"), { role: "luna", usd: 0.00123456, status: "failed" });
    await shows(table, /luna.*\$0\.0012\s.*sol.*\$2\.0000\s.*\$0\.0600\s.*Total.*\$2\.0612\s/s);
    await expectAccessible(page);

    expect(await saved(page, "Save as CSV: Agent tasks by role")).toMatch(/\nluna,.*,0\.00123456,.*\nTotal,3,/s);
    await page.getByLabel("Group agent tasks by").selectOption("work");
    expect(await saved(page, "Save as CSV: Agent tasks by work")).toMatch(/^work,tasks.*\nsynthesize,3,/);
    expect(JSON.parse(await saved(page, "JSON"))).toMatchObject({ by: ["work"], total: { usd: 2.06123456 } });
    expect(await saved(page, "HTML")).toMatch(/Agent tasks by work.*Total/s);
  });
});
