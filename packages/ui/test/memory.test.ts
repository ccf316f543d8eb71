import { expect, it } from "vitest";
import { describeWith } from "../../../test-support/services.js";
import { card, expectAccessible, openTab, press, region, serve, shows, useBrowser } from "./harness.js";

describeWith("chromium")("the Memory page", () => {
  const open = useBrowser();

  it("shows markup as text, and traces a memory to its run and forgets it", async () => {
    const markup = (where) => `<img src=x onerror=alert(1) class=${where}>`;
    const plan = {
      progress: markup("progress"),
      edits: { [markup("name")]: markup("content") },
      answers: { fix: { summary: `${markup("reply")} Sums must add. ${markup("lesson")}` } },
    };
    const ui = await serve({ plan, config: 'memory: { bank: "shop", retain: "on-complete" }' });
    const page = await open(ui.url);
    const run = ["workflow", "run", "trellis", "--prompt", markup("prompt"), "--max-concurrency", "4"];
    await ui.espalier(...run, "--run-id", "elsewhere");
    async function showsAsText(where) {
      await shows(page.getByRole("main"), markup(where));
      expect(await page.locator("img[src=x]").count()).toBe(0);
    }

    const list = page.getByRole("navigation", { name: "Runs" });
    await page.getByLabel("Search runs").fill("succeeded");
    await shows(list, "No run matches");
    await page.getByLabel("Search runs").fill("ELSEWHERE failed");
    await list.getByRole("link").click();
    await showsAsText("prompt");
    await shows(region(page, "Final outcome"), /Unproven.*The check "node sum.test.js" fails/s);
    await card(page, "fix").dispatchEvent("click");
    await showsAsText("reply");
    for (const [pane, where] of [
      ["Tools", "progress"],
      ["Diff", "name"],
      ["Diff", "content"],
      ["Memory", "lesson"],
    ]) {
      await press(page, pane);
      await showsAsText(where);
    }

    await openTab(page, "Memory");
    await page.getByLabel("Search for").fill("sums add");
    await page.getByLabel("Match").selectOption("recall");
    await press(page, "Search");
    await showsAsText("lesson");
    await expectAccessible(page);
    const entry = page.getByRole("main").getByRole("listitem").filter({ hasText: "Sums must add" });
    expect(await entry.getByRole("link").getAttribute("href")).toBe("#run=elsewhere");
    await entry.getByRole("button", { name: "Forget" }).click();
    await press(page, "Forget for good");
    await entry.waitFor({ state: "detached" });
    expect(JSON.stringify(await ui.json("memory", "list"))).not.toContain("Sums must add");
  });
});
