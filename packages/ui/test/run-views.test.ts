import { createServer } from "node:http";
import { expect, it, onTestFinished } from "vitest";
import { describeWith } from "../../../test-support/services.js";
import { fixWithTest, shop, testFile } from "../../../test-support/shop.mjs";
import {
  card,
  expectAccessible,
  hasStatus,
  launch,
  openTab,
  patience,
  press,
  region,
  runIdOf,
  serve,
  shows,
  useBrowser,
} from "./harness.js";

describeWith("chromium")("a run's page", () => {
  const open = useBrowser();

  it("launches a run, shows it live, takes an answer, and explains and applies the result", async () => {
    const ui = await serve({ plan: { hold: ["fix"], stumble: true, ask: "Round up or down?" } });
    const page = await open(ui.url);
    await shows(page.getByRole("navigation", { name: "Runs" }), "No runs yet");
    await expectAccessible(page);
    await page.getByLabel("Concurrency").fill("3");
    await page.getByLabel("Author turns").fill("12");
    await page.getByLabel("US dollars").fill("5");
    await launch(page, "--check=false Fix the bug");

    await shows(card(page, "fix"), "working on fix");
    await shows(card(page, "review"), "not started");
    await shows(card(page, "rejected"), "not run");
    expect(await card(page, "never").count()).toBe(0);
    await shows(region(page, "limits and spend"), /Concurrency\s+3.*Author turns\s+12.*of 12 allocated.*of \$5\.00/s);
    await shows(region(page, "What was enforced"), "nothing enforced; all advisory");
    await expectAccessible(page);

    await card(page, "fix").click();
    await page.reload();
    const inspector = region(page, "Selected step");
    await shows(inspector, /^fix.*Do fix/s);
    await page.getByLabel("Your answer").fill("Round down");
    await press(page, "Answer");
    await page.getByLabel("Your answer").waitFor({ state: "detached" });
    ui.release("fix");
    await shows(region(page, "Final outcome"), /Complete\s+1 of 1 check passed · 1 file changed/);

    const { run, tasks } = await ui.json("inspect", runIdOf(page));
    expect(run).toMatchObject({ maxConcurrency: 3, budget: { usd: 5 }, launch: { checks: [] } });
    expect(run.input).toMatchObject({ prompt: "--check=false Fix the bug", maxConcurrency: 3 });
    expect(tasks.findLast((task) => task.descriptor.kind === "agent").attempts[0].prompt).toContain("Round down");
    const fix = tasks.find((task) => task.descriptor.meta.trellis.node === "fix");
    await press(page, "Prompt");
    expect(await inspector.locator("pre").textContent()).toBe(fix.attempts[0].prompt);
    await press(page, "Reply");
    expect(JSON.parse(await inspector.locator("pre").textContent())).toEqual(fix.output);
    await press(page, "Tools");
    await shows(inspector, "working on fix");
    await press(page, "Diff");
    await shows(inspector.locator(".diff-code-insert"), "a + b");

    const views = {
      Timeline: /callers.*review.*Outcome/s,
      Generations: /rejected, not run.*role_cannot_do_work.*repair.*program accepted/s,
      Checks: /on the result.*passed.*before the work.*failed, exit 1/s,
      Steering: "Answer: Round down",
      Events: "run.started",
      Review: /Request\s+--check=false Fix the bug.*1 file changed.*sum\.js/s,
    };
    for (const [name, text] of Object.entries(views)) {
      await openTab(page, name);
      await shows(page.locator(".views"), text);
      await expectAccessible(page);
    }

    await press(page, "Apply…");
    await press(page, "Apply to my files");
    await shows(page.locator(".result"), "Changed 1 file");
    expect(ui.read("sum.js")).toContain("a + b");
  });

  it("leads with the proof, and shows its checks and its review as steps", async () => {
    const name = "<img src=x onerror=alert(1)> was red";
    const files = {
      ...shop,
      "sum.test.js": null,
      "test/old.test.js": testFile(`test("${name}", () => assert.fail("Old news"));`),
    };
    const plan = { hold: ["fix"], edits: fixWithTest, answers: { proof: { findings: ["The README could say so."] } } };
    const ui = await serve({ plan, files, config: 'checks: ["node --test"]' });
    const page = await open(ui.url);
    await launch(page, "Count every item");
    await shows(region(page, "Notice from the checks"), /must pass.*Recheck with "Allow the tests that failed before"/);
    ui.release("fix");
    const outcome = region(page, "Final outcome");
    await shows(outcome, "Proof: failed");
    await openTab(page, "Review");
    await shows(region(page, "Proof"), /Still failing.*was red\s+.*Old news/s);
    await shows(region(page, "Proof"), name);
    expect(await page.locator("img[src=x]").count()).toBe(0);
    await expectAccessible(page);

    const first = runIdOf(page);
    await press(page, "Recheck…");
    await page.getByLabel("Allow the tests that failed before").check();
    await page.getByLabel("Branch to move it onto").fill("--no-such-branch");
    await press(page, "Start the recheck");
    await shows(page.getByRole("dialog").getByRole("alert"), "--no-such-branch");
    await page.getByLabel("Branch to move it onto").fill("main");
    await press(page, "Start the recheck");
    await shows(outcome, "Proof: demonstrated");
    await shows(page.locator(".heading"), `Recheck of ${first}`);
    await shows(page.locator(".review"), /verdict pass.*README could say so.*From red to green.*multiplies by count/s);
    await openTab(page, "Graph");
    await card(page, "with the new tests").dispatchEvent("click");
    await shows(region(page, "Selected step"), /1 failed.*multiplies by count/s);
    await card(page, "of the result").dispatchEvent("click");
    await shows(region(page, "Selected step"), /^Review.*verdict pass.*README could say so/s);
    await expectAccessible(page);
  });

  it("outlives its server, and reconnects with no event lost or doubled", async () => {
    const ui = await serve({ plan: { hold: ["fix"] } });
    const page = await open(ui.url);
    await page.setViewportSize({ width: 1440, height: 4000 });
    await launch(page);
    await shows(card(page, "fix"), "working on fix");
    await openTab(page, "Events");

    await ui.stop("SIGKILL");
    await shows(page.getByRole("main"), "Reconnecting");
    ui.release("fix");
    const { stdout } = await ui.espalier("logs", runIdOf(page), "--follow", "--json");
    await ui.restart();

    await hasStatus(page, "succeeded");
    const stored = stdout
      .trim()
      .split("\n")
      .map((line) => String(JSON.parse(line).seq));
    await expect.poll(() => page.locator(".event > :first-child").allInnerTexts(), patience).toEqual(stored);
    expect(await page.getByRole("main").innerText()).not.toContain("Reconnecting");
  });

  it("does not offer its token to another program that takes the server's port", async () => {
    const ui = await serve();
    const page = await open(ui.url);
    await launch(page);
    await hasStatus(page, "succeeded");
    await ui.stop("SIGKILL");
    await shows(page.getByRole("main"), "Reconnecting");
    const { port, pathname } = new URL(ui.url);
    const seen = [];
    const stranger = createServer((request, response) => {
      seen.push(JSON.stringify([request.url, request.headers]));
      response.end("{}");
    }).listen(Number(port), "127.0.0.1");
    onTestFinished(() => {
      stranger.close();
      stranger.closeAllConnections();
    });
    await expect.poll(() => seen.length, patience).toBeGreaterThan(3);
    expect(seen.join()).not.toContain(pathname.replaceAll("/", ""));
  });
});
