import { expect, it, onTestFinished, vi } from "vitest";
import { describeWith } from "../../../test-support/services.js";
import { memoryRoutes } from "../src/routes/memory.js";
import { card, expectAccessible, openTab, patience, press, region, serve, shows, useBrowser } from "./harness.js";
import { scrollOf, serveStores } from "./serve-stores.js";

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
    const entry = page.getByRole("main").getByRole("listitem").filter({ hasText: "Sums must add" });
    expect(await entry.getByRole("link").getAttribute("href")).toBe("#run=elsewhere");
    await entry.getByRole("button", { name: "Forget" }).click();
    await press(page, "Forget for good");
    await entry.waitFor({ state: "detached" });
    expect(JSON.stringify(await ui.json("memory", "list"))).not.toContain("Sums must add");
  });

  it("keeps a search and its place, fits a phone, and forgets by keyboard", async () => {
    const { url, store, memory } = await serveStores();
    const bank = `shop-${"with-a-long-name-".repeat(6)}end`;
    const lesson = (n) => ({ bank, id: `n${n}`, text: `Fact ${n} of orders.`, metadata: { run: "one" }, timestamp: n });
    await store.retain(Array.from({ length: 1010 }, (_, n) => lesson(n + 1)));
    const page = await open(`${url}#page=memory`);
    const [main, box] = [page.getByRole("main"), page.getByLabel("Search for")];
    const entry = (n) => main.getByRole("listitem").filter({ hasText: `Fact ${n} of` });
    const focused = () => page.evaluate("document.activeElement.innerText");
    await shows(main.getByRole("status"), /^1,010 memories/);

    await box.fill("orders");
    await box.press("Enter");
    await shows(main.getByRole("status"), "At least 1,000 memories");
    expect(await page.evaluate("document.activeElement.type")).toBe("search");
    await box.fill("orders, half typed");
    await press(page, "Show more");
    await entry(930).getByRole("link").scrollIntoViewIfNeeded();
    await page.evaluate("new Promise(requestAnimationFrame)");
    const place = await scrollOf(page);
    await entry(930).getByRole("link").click();
    await shows(main, "no run named one");
    await page.goBack();
    await expect.poll(() => scrollOf(page), patience).toBe(place);
    expect(await box.inputValue()).toBe("orders, half typed");
    // A bookmark opens in a tab that has kept nothing.
    const bookmark = page.url();
    await page.evaluate("sessionStorage.clear()");
    await page.goto("about:blank");
    await page.goto(bookmark);
    await expect.poll(() => scrollOf(page), patience).toBe(place);

    await box.fill("1009");
    await page.getByLabel("Match").selectOption("recall");
    const bookmarked = await open(page.url());
    await shows(bookmarked.getByRole("main"), /recalled with no tags\s+Fact 1009/);
    expect(await bookmarked.getByLabel("Search for").inputValue()).toBe("1009");

    await page.goto(`${url}#page=memory&q=100`);
    await shows(main.getByRole("status"), "11 memories");
    await expectAccessible(page);
    await page.setViewportSize({ width: 390, height: 844 });
    expect((await box.boundingBox()).width).toBeGreaterThan(240);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(390);
    await page.setViewportSize({ width: 1440, height: 900 });
    for (const [gone, next] of [
      [1005, 1004],
      [100, 1000],
    ]) {
      await entry(gone).getByRole("button").press("Enter");
      if (gone === 100) await expectAccessible(page);
      await page.getByRole("button", { name: "Forget for good" }).press("Enter");
      await shows(main.getByRole("status"), `Forgot “Fact ${gone} of orders.”`);
      expect(await focused()).toMatch(new RegExp(`^Fact ${next} of`));
    }
    await shows(main.getByRole("status"), /^9 memories/);

    const { withStore } = memory;
    memory.withStore = () => Promise.reject(new Error("The store is down."));
    await press(page, "Search");
    await shows(main.getByRole("alert"), "The store is down.");
    await expectAccessible(page);
    memory.withStore = withStore;
    await press(page, "Try again");
    await shows(main.getByRole("status"), /^9 memories$/);
  });
});

it("gives back a store that hangs when the page leaves, and says that a forgetting may not have happened", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const hang = vi.fn(() => new Promise(() => {}));
  const routes = memoryRoutes({ withStore: (use) => use({ banks: hang, forget: hang }) });
  routes.onError((error, context) => context.text(error.message));
  const leaving = new AbortController();
  const reading = routes.request("/banks", { signal: leaving.signal });
  const forgetting = routes.request("/forget", { method: "POST", body: JSON.stringify({ bank: "shop", id: "a" }) });
  await expect.poll(() => hang.mock.calls).toHaveLength(2);
  leaving.abort();
  vi.runAllTimers();
  expect(await (await reading).text()).toMatch(/stopped waiting/);
  expect(await (await forgetting).text()).toMatch(/not answered for 20 seconds, so this may not be forgotten/);
});
