import { expect, it, onTestFinished } from "vitest";
import { startGitHub } from "../../../test-support/github/server.js";
import { describeWith } from "../../../test-support/services.js";
import { fixWithTest, oldTests, shop, testFile } from "../../../test-support/shop.mjs";
import { nightOn } from "../../cli/test/night-harness.js";
import {
  expectAccessible,
  hasStatus,
  openTab,
  patience,
  press,
  region,
  runIdOf,
  serve,
  shows,
  useBrowser,
} from "./harness.js";

const markup = "<img src=x onerror=alert(1)>";
const request = `Count every item.\n\n  Keep ${markup} as it is.`;
const prices = Array.from({ length: 400 }, (_, n) => `exports.price${n + 1} = ${n}; // in cents\n`).join("");
const chosen = {
  ...fixWithTest,
  "prices.js": prices,
  "test/cart.test.js": testFile(oldTests.replace(", 5)", ", 2 + 3)")),
};
const plan = {
  edits: {
    "rival-1": chosen,
    "rival-2": { ...chosen, "README.md": "# Shop\nIt counts.\n" },
    revision: { "README.md": "# Shop\nRevised.\n" },
  },
  findings: [`prices.js:300: nothing reads ${markup}`, "The README could say so."],
};
const config = `import { agents } from "${new URL("review-agents.mjs", import.meta.url)}";
export default { agents, sandbox: false, memory: false, checks: ["node --test"] };`;

const line = (page, place) => page.getByRole("button", { name: `Comment on ${place}`, exact: true });
const topOf = (locator) => locator.evaluate((element) => Math.round(element.getBoundingClientRect().top));
const offered = (page) => page.locator(".review-bar > button").allInnerTexts();
const result = (page) => page.getByRole("status", { name: "Result of the last action" });

describeWith("chromium")("a run's review", () => {
  const open = useBrowser();

  it("shows the evidence, takes comments to a revision, compares, and delivers", { timeout: 240_000 }, async () => {
    const files = { ...shop, "sum.js": null, "sum.test.js": null, "espalier.config.mjs": config };
    const ui = await serve({ plan, files, workflow: null });
    const ran = await ui.espalier("run", request, "--rivals", "2", "--run-id", "one");
    expect(ran.code, ran.stderr).toBe(0);
    const page = await open(`${ui.url}#run=one`);
    const review = page.locator(".review");
    const file = (path) => page.locator(`[data-file="${path}"]`);

    // The evidence
    await shows(page.locator(".heading"), "s · $0.15");
    expect(await region(page, "Request").locator("p").textContent()).toBe(request);
    await shows(page.getByRole("row", { name: "multiplies by count" }), /fails\s+passes/);
    await shows(page.getByRole("row", { name: "node --test" }).first(), /2 tests passed.*3 tests passed/s);
    await shows(page.getByRole("list", { name: "Findings" }), "The README could say so.");
    await shows(file("cart.js").locator(".diff-code-insert .diff-code-edit").last(), "count");
    await shows(file("cart.js").locator(".hljs-number").first(), "0");
    await shows(
      page.getByRole("navigation", { name: "Changed files" }),
      /cart.test.js.*test changed.*count.test.js.*test/s,
    );
    expect(await offered(page)).toEqual(["Discard…", "Recheck…", "Revise…", "Open pull request…", "Apply…"]);

    // A finding beside its line, and a place that outlasts a bookmark and Back
    await page.getByRole("link", { name: "prices.js:300" }).click();
    await shows(page.locator("tr:has(+ tr .finding)"), "price300");
    await shows(page.locator(".finding"), markup);
    expect(await page.locator("img[src=x]").count()).toBe(0);
    await press(page, "Split");
    await page.locator(".diff-split").first().waitFor();
    await page.evaluate("scrollBy(0, 1234)");
    await expect.poll(() => page.url(), patience).toMatch(/line=I3[3-9]\d/);
    const place = await topOf(line(page, "prices.js, line 360"));
    const bookmarked = await open(page.url());
    expect(await topOf(bookmarked.locator(".diff-split").locator(line(bookmarked, "prices.js, line 360")))).toBe(place);
    await page.getByRole("link", { name: "Events", exact: true }).dispatchEvent("click");
    await page.getByLabel("Filter events").waitFor();
    await page.goBack();
    expect(await topOf(line(page, "prices.js, line 360"))).toBe(place);
    await press(page, "Unified");

    // Comments, by keyboard and by mouse
    await page.getByRole("link", { name: /^cart\.js/ }).click();
    for (const key of ["Tab", "ArrowDown", "Enter"]) await page.keyboard.press(key);
    await page.keyboard.type("--check=false Round it");
    await page.keyboard.press("Control+Enter");
    expect(await page.locator(":focus").getAttribute("aria-label")).toBe("Comment on cart.js, line 1");
    await press(page, "Edit");
    await page.keyboard.type(" to cents");
    await press(page, "Save comment");
    await line(page, "cart.js, removed line 1").click();
    await page.keyboard.type("Keep a note of this");
    await page.reload();
    expect(await page.getByLabel("Your comment on cart.js, removed line 1").inputValue()).toBe("Keep a note of this");
    await expectAccessible(page);
    await press(page, "Revise… (2 comments)");
    await page.getByLabel("General comment").fill("Nearly.");
    await press(page, "Start the revision");
    await shows(region(page, "Now"), /terra.*reading cart\.js/s);
    const revision = runIdOf(page);
    const feedback = await region(page, "Feedback").locator("p").textContent();
    expect(feedback).toMatch(/^Nearly\.\n\ncart\.js, /);
    expect(feedback).toContain(`cart.js, line 1:\n> ${chosen["cart.js"]}--check=false Round it to cents`);
    expect(feedback).toContain(`cart.js, removed line 1 of the old file:\n> ${shop["cart.js"]}Keep a note of this`);
    ui.release("revision");
    await hasStatus(page, "succeeded");

    // Links both ways, and comparisons
    await openTab(page, "Revision of one");
    await shows(page.locator(".heading"), `Revised in ${revision}`);
    expect(await offered(page)).toContain("Revise…");
    await openTab(page, "rival-2");
    await shows(review, /change of rival-2, which is not in the run's result.*It counts\./s);
    expect(await offered(page)).toEqual([]);
    await openTab(page, "compare the two");
    await shows(page.getByRole("row", { name: "Size" }), /4 files.*5 files/s);
    await page.getByLabel("This change").selectOption(revision);
    await shows(page.getByRole("row", { name: "Cost" }), /\$0\.10 for the whole run.*\$0\.05 for this attempt/s);
    await shows(
      region(page, "The two changes"),
      /1 file differs.*Revised\..*It counts\..*4 files changed in the same/s,
    );
    await expectAccessible(page);

    // Apply, a refusal after it, and what is left after a prune and a discard
    await openTab(page, `Result of ${revision}`);
    async function apply() {
      await press(page, "Apply…");
      await press(page, "Apply to my files");
    }
    await apply();
    await shows(result(page), "Changed 5 files");
    const applied = ui.read("cart.js");
    ui.write("cart.js", "mine\n");
    await apply();
    await shows(page.getByRole("dialog").getByRole("alert"), "cart.js");
    await press(page, "Back");
    expect(await result(page).innerText()).not.toContain("Changed 5 files");
    await shows(result(page), "Nothing was applied: cart.js");
    ui.write("cart.js", applied);
    await ui.espalier("prune");
    await page.reload();
    await shows(region(page, "The change"), /read from your repository.*Revised\./s);
    expect(await offered(page)).toEqual(["Discard…"]);
    await press(page, "Discard…");
    await press(page, "Discard for good");
    await shows(result(page), `Discarded run ${revision}`);
    await shows(region(page, "The change"), /^The change\s+This run was discarded[^/]*$/);
    expect([await offered(page), ui.git("branch", "--list", `*/${revision}`)]).toEqual([[], ""]);
  });

  describeWith("github")("on the mock of GitHub", () => {
    it("opens a pull request, and says what became of a change that is gone", async () => {
      const github = await startGitHub();
      onTestFinished(() => github.stop());
      const repo = await nightOn(github, { config: "sandbox: false, memory: false" });
      const { seen } = repo.start(["ui", "--port", "0"]);
      await repo.exits(0, "run", "write a.txt: one, write .github/workflows/ci.yml: two", "--run-id", "one");
      await expect.poll(() => seen.stdout, patience).toMatch(/^http.*\n/);
      const page = await open(`${seen.stdout.trim()}#run=one`);
      await press(page, "Open pull request…");
      await press(page, "Push and open it");
      await shows(page.getByRole("dialog").getByRole("alert"), /ci\.yml.*nothing was pushed.*To push it, tick/s);
      await page.getByRole("checkbox", { name: "I have read its changes to CI" }).check();
      await press(page, "Push and open it");
      await shows(result(page), "The pull request holds the change, on espalier/pr/one.");
      const [{ number, draft }] = await repo.remote.pulls();
      const link = page.getByRole("link", { name: `Pull request #${number}` });
      expect(await link.getAttribute("href")).toContain(`/pull/${number}`);
      expect([draft, await repo.there("show", "espalier/pr/one:a.txt")]).toEqual([false, "one"]);
      expect(await offered(page)).not.toContain("Open pull request…");

      await repo.exits(0, "apply", "one");
      await repo.exits(0, "prune");
      repo.git("branch", "-D", "espalier/one");
      repo.git("gc", "-q", "--prune=now");
      await page.reload();
      await shows(region(page, "The change"), "no longer has the change on the branch espalier/one");
      expect(await page.getByRole("main").innerText()).not.toContain(repo.home);
    });
  });
});
