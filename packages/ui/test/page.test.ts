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

const fixedWorkflow = `import { Approval, defineWorkflow, Sequence, Task } from "@espalier/trellis-runtime";
import { z } from "zod";
export default defineWorkflow({ name: "greet", input: z.object({ who: z.string(), times: z.int().default(2) }) }, ({ input }) => (
  <Sequence>
    <Task id="draft" run={() => "hello"} />
    <Approval id="send">Send it?</Approval>
    <Task id="greet" run={() => ({ said: input.who.repeat(input.times) })} />
  </Sequence>
));`;

describeWith("chromium")("the page", () => {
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
      Changes: /sum\.js.*a - b.*a \+ b/s,
      Steering: "Answer: Round down",
      Events: "run.started",
    };
    for (const [name, text] of Object.entries(views)) {
      await openTab(page, name);
      await shows(page.locator(".views"), text);
      await expectAccessible(page);
    }

    await press(page, "Apply…");
    await press(page, "Apply to my files");
    await shows(page.locator(".heading"), "Changed 1 file");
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
    await shows(region(page, "Notice from the checks"), /must pass.*--allow-failing/);
    ui.release("fix");
    const outcome = region(page, "Final outcome");
    await shows(outcome, /Proof: failed.*Still failing.*was red\s+.*Old news/s);
    await shows(outcome, name);
    expect(await page.locator("img[src=x]").count()).toBe(0);
    await expectAccessible(page);

    await ui.espalier("recheck", runIdOf(page), "--allow-failing", "--run-id", "again");
    await page.goto(`${ui.url}#run=again`);
    await shows(
      outcome,
      /Proof: demonstrated.*From red to green.*multiplies by count.*verdict pass.*README could say so/s,
    );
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

  it("holds each plan for approval by keyboard, and never shows a rejected one as run", async () => {
    const ui = await serve();
    const page = await open(ui.url);
    async function tabTo(locator) {
      await locator.waitFor();
      for (let presses = 0; presses < 80 && !(await locator.evaluate((own) => own.matches(":focus"))); presses++)
        await page.keyboard.press("Tab");
    }
    async function keys(locator, { type = "", key }) {
      await tabTo(locator);
      await page.keyboard.type(type);
      if (key) await page.keyboard.press(key);
    }
    await keys(page.getByLabel("Prompt"), { type: "Fix the bug" });
    await keys(page.getByLabel("Wait for my approval"), { key: "Space" });
    await keys(page.getByRole("button", { name: "Launch" }), { key: "Enter" });
    await hasStatus(page, "paused");
    await shows(card(page, "fix"), "not started");
    await expectAccessible(page);

    await keys(page.getByLabel("Reason"), { type: "Too broad" });
    await keys(page.getByRole("button", { name: "Reject" }), { key: "Enter" });
    await shows(card(page, "generation 0"), "turned down, not run");
    await shows(card(page, "generation 1"), "awaits approval");
    expect(await card(page, "fix").count()).toBe(1);

    await keys(page.getByRole("button", { name: "Approve", exact: true }), { key: "Enter" });
    await hasStatus(page, "succeeded");
    await keys(card(page, "turned down"), { key: "Enter" });
    await shows(region(page, "Selected step"), /Your reason: Too broad.*None of it ran/s);
  });

  it("cancels, resumes and forks a run, and goes on when a blocked one is answered", async () => {
    const ui = await serve({ plan: { hold: ["fix"], blockedUntil: "euros" } });
    const page = await open(ui.url);
    await launch(page);
    await shows(region(page, "Final outcome"), "Blocked");
    await page.getByLabel("Your answer").fill("In euros");
    await press(page, "Answer");
    await shows(card(page, "fix"), "working on fix");
    expect(await region(page, "Final outcome").count()).toBe(0);

    await press(page, "Cancel…");
    await expectAccessible(page);
    await press(page, "Cancel the run");
    await hasStatus(page, "cancelled");
    await shows(card(page, "review"), "not run");
    ui.release("fix");
    await press(page, "Resume…");
    await page.getByLabel("Tokens").fill("900000");
    await press(page, "Resume the run");
    await hasStatus(page, "succeeded");
    await shows(region(page, "limits and spend"), "of 900.0k");

    const original = runIdOf(page);
    await card(page, "terra · review").dispatchEvent("click");
    await press(page, "Fork here…");
    await page.getByLabel("A note").fill("--config=other.mjs");
    await press(page, "Start the fork");
    await shows(page.locator(".heading"), `Forked from ${original}`);
    await hasStatus(page, "succeeded");
    expect((await ui.json("inspect", runIdOf(page))).run.note).toBe("--config=other.mjs");
  });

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

  it("gives another workflow the general parts, and says why a launch was refused", async () => {
    const ui = await serve({ workflow: "greet.tsx", files: { "greet.tsx": fixedWorkflow } });
    const page = await open(`${ui.url}#run=nope`);
    await shows(page.getByRole("main"), "no run named nope");
    await openTab(page, "New run");
    await page.getByLabel("who").fill("ab");
    ui.write("greet.tsx", "export default 1;");
    await press(page, "Launch");
    await shows(page.getByRole("main").getByRole("alert"), /refused.*has no workflow as its default export/);

    ui.write("greet.tsx", fixedWorkflow);
    await press(page, "Launch");
    await shows(page.getByRole("main"), "Send it?");
    await press(page, "Approve");
    await shows(region(page, "Output"), '"said": "abab"');
    const views = page.getByRole("navigation", { name: "Views of the run" }).getByRole("link");
    expect(await views.allInnerTexts()).toEqual(["Graph", "Timeline", "Changes", "Steering", "Events"]);
  });
});
