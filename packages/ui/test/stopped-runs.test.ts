import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { openSqliteMemoryStore } from "@espalier/memory-core/sqlite";
import {
  cancelRun,
  defineWorkflow,
  Memory,
  readRun,
  resumeWorkflow,
  runWorkflow,
  Solve,
} from "@espalier/trellis-runtime";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { expect, it, onTestFinished } from "vitest";
import { describeWith } from "../../../test-support/services.js";
import { trellisWorkflow } from "../../cli/src/project/trellis-workflow.js";
import {
  card,
  expectAccessible,
  hasStatus,
  patience,
  press,
  region,
  runIdOf,
  serve,
  shows,
  useBrowser,
} from "./harness.js";
import { agentsWith, need } from "./stopping-agents.mjs";

const configWith = (more = "") => `import { agentsWith } from "${new URL("stopping-agents.mjs", import.meta.url)}";
export default { agents: agentsWith(), sandbox: false, ${more} };`;
const tooLong = "a".repeat(20_001);

const button = (page, name) => page.getByRole("button", { name, exact: true });
const offered = (page) => page.getByRole("list", { name: "What can help" }).getByRole("button").allInnerTexts();
const result = (page) => page.locator(".action-result");
const advisesNoOption = async (page) =>
  expect(await page.getByRole("main").innerText()).not.toMatch(/ --[a-z]|espalier \w/);

describeWith("chromium")("a run's page is no dead end", () => {
  const open = useBrowser();

  /** The runs are made in this process. The built command serves them, and takes every action. */
  async function setUp() {
    const ui = await serve({ files: { "espalier.config.mjs": configWith() } });
    const found = readdirSync(ui.home, { recursive: true }).find((path) => path.endsWith("journal.db"));
    const journal = await openSqliteJournal({ path: join(ui.home, found) });
    onTestFinished(() => journal.close());
    const store = { journal, stateDir: dirname(join(ui.home, found)) };
    const page = await open(ui.url);
    const start = (workflow, runId, options) =>
      runWorkflow(workflow, { ...store, cwd: ui.cwd, sandbox: false, maxConcurrency: 4, runId, ...options });
    return {
      ui,
      page,
      store,
      start,
      read: (runId = runIdOf(page)) => readRun(journal, runId),
      trellis(runId, { during, approvePlans = false, memory, ...options } = {}) {
        const workflow = trellisWorkflow({ agents: agentsWith(during), checks: [], approvePlans, memory });
        const launch = { kind: "trellis", checks: [], approvePlans };
        return start(workflow, runId, { input: { prompt: "Fix the sum" }, launch, ...options });
      },
      resume: (runId) =>
        resumeWorkflow(trellisWorkflow({ agents: agentsWith(), checks: [], approvePlans: false }), {
          ...store,
          sandbox: false,
          runId,
        }),
      async visit(runId, more = "") {
        await page.goto(`${ui.url}#run=${runId}${more}`);
        await expect.poll(() => page.title(), patience).toContain(runId);
        await page.locator(".heading").waitFor();
      },
    };
  }

  it("names the cause and its step, and offers only what can help", async () => {
    const { page, store, trellis, resume, visit, read } = await setUp();
    const [stopped, outcome] = [region(page, "Why the run stopped"), region(page, "Final outcome")];
    const cancelling = new AbortController();
    await Promise.all([
      trellis("crashed", {
        during(_, name) {
          if (name === "survey17") throw new Error(`The disk is on fire <img src=x>${"\n  at a frame".repeat(40)}`);
        },
      }),
      trellis("quota"),
      trellis("rejected"),
      trellis("charged", {
        budget: { usd: 5 },
        signal: cancelling.signal,
        during: ({ signal }, name) =>
          name === "fix" &&
          new Promise((_, reject) => {
            signal.addEventListener("abort", () => reject(signal.reason));
            cancelling.abort();
          }),
      }),
    ]);
    const events = (await store.journal.read("quota")).map(({ runId: _run, seq: _seq, at: _at, ...event }) => event);
    const untilCall = events.slice(1, events.findIndex(({ type }) => type === "task.started") + 1);
    await (await store.journal.create("killed", events[0], untilCall)).release();

    await visit("crashed");
    await shows(outcome, /^A worker failed.*survey17 crashed: The disk is on fire <img src=x>.*…\s+The whole message/s);
    await expectAccessible(page);
    const size = page.viewportSize();
    await page.setViewportSize({ width: 390, height: 600 });
    await outcome.getByRole("link", { name: /^survey17/ }).click();
    await shows(region(page, "Selected step"), /^survey17.*The disk is on fire/s);
    expect(page.url()).toContain("tab=graph");
    await expect.poll(async () => (await page.locator(".inspector:focus").boundingBox()).y, patience).toBeLessThan(500);
    await page.setViewportSize(size);

    await visit("killed");
    await shows(stopped, /process ended during (the step )?root.*may have been killed.*last heard from on .*\d:\d\d/s);
    expect(await offered(page)).toEqual(["Resume…"]);
    await press(page, "Cancel…");
    await button(page, "Cancel the run").press("Enter");
    await shows(page.locator(".action-result:focus"), "The run is cancelled, and none of its agents is running.");

    await visit("charged");
    await shows(
      stopped,
      /cancelled during (the step )?fix.*counts as its whole cap, so the budget was charged \$\d\.\d\d/s,
    );
    await resume("charged");
    await shows(outcome, /^The budget is spent.*counts as its whole cap/s);
    await shows(region(page, "limits and spend"), /Charged to the budget\s+\$[45]\.\d\d of \$5\.00/);

    await visit("quota");
    const { resetsAt } = (await read()).run.error;
    const cdp = await page.context().newCDPSession(page);
    await cdp.send("Emulation.setTimezoneOverride", { timezoneId: "Asia/Kathmandu" });
    await page.reload();
    const there = new Date(resetsAt).toLocaleTimeString("en-GB", { timeZone: "Asia/Kathmandu", timeStyle: "short" });
    await shows(
      stopped,
      new RegExp(`root: .*Usage limit reached.*resets on .*${there.replace(/^0/, "")}, your time`, "s"),
    );
    await press(page, "Resume…");
    await press(page, "Resume the run");
    await shows(result(page), "The run was resumed, and has stopped again for the reason above.");

    await visit("rejected");
    await shows(outcome, /^The author's program was rejected/);
    expect(await offered(page)).toEqual(["Fork…"]);
    await advisesNoOption(page);
    await press(page, "Fork…");
    await press(page, "Start the fork");
    await expect.poll(() => runIdOf(page), patience).not.toBe("rejected");
    await hasStatus(page, "succeeded");
  });

  it("asks for the budget that a resume or an answer needs, and shows each result", async () => {
    const { ui, page, store, trellis, resume, visit, read } = await setUp();
    const [answer, dollars] = [page.getByLabel("Your answer"), page.getByLabel("US dollars")];
    const alert = page.getByRole("main").getByRole("alert");
    const resultHasFocus = () => page.locator(".action-result:focus").waitFor();
    await Promise.all([
      trellis("spent", { budget: { usd: 0.3 } }),
      trellis("blocked", { budget: { usd: 0.3 } }),
      trellis("asks"),
      trellis("plan", { approvePlans: true }).then(() => cancelRun("plan", store)),
    ]);

    await visit("spent");
    await shows(region(page, "Final outcome"), /^The budget is spent.*\$0\.30 of \$0\.30/s);
    await press(page, "Resume…");
    expect(Number(await dollars.inputValue())).toBeGreaterThan(0.3);
    for (const [typed, words] of [
      ["0", "The budget in US dollars must be at least 0.0001."],
      ["", /unless it is given a higher budget.*Enter a higher budget\./s],
    ]) {
      await dollars.fill(typed);
      await press(page, "Resume the run");
      await shows(alert, words);
    }
    await advisesNoOption(page);
    await expectAccessible(page);
    await dollars.fill("5");
    await press(page, "Resume the run");
    await shows(result(page), "The run was resumed, and has succeeded.");
    expect(await alert.count()).toBe(0);

    await visit("blocked");
    await press(page, "Answer");
    await shows(alert, "The answer is empty. Fill it in.");
    await answer.fill(tooLong);
    await press(page, "Answer");
    await shows(alert, "The answer has 20,001 characters, and must have at most 20,000. Shorten it.");
    await answer.fill("In euros");
    await visit("asks");
    await visit("blocked");
    await page.reload();
    expect(await answer.inputValue()).toBe("In euros");
    const raised = await dollars.inputValue();
    await dollars.fill("0.3");
    await press(page, "Answer");
    await shows(alert, "The budget is too low to go on: the run has used $0.30 of $0.30. Enter a higher one.");
    await expectAccessible(page);
    await dollars.fill(raised);
    await button(page, "Answer").press("Enter");
    await shows(result(page), "Your answer is recorded. The run was resumed, and has succeeded.");
    await resultHasFocus();
    expect((await read()).run.budget).toEqual({ usd: Number(raised) });

    await visit("asks");
    await shows(page.locator(".request"), need);
    expect(await answer.count()).toBe(1);
    ui.write("espalier.config.mjs", "export default 1;");
    await answer.fill("In euros");
    await press(page, "Answer");
    await shows(alert, /^Your answer is recorded\. But the run did not resume\. .*espalier\.config\.mjs/s);
    expect(await offered(page)).toEqual(["Resume…"]);
    ui.write("espalier.config.mjs", configWith());
    await resume("asks");
    await hasStatus(page, "succeeded");
    expect(await alert.count()).toBe(0);

    await visit("plan");
    await press(page, "Reject");
    await shows(alert, "A rejection needs a reason. Say what should change.");
    await page.getByLabel("Reason").fill("Too broad");
    await page.reload();
    expect(await page.getByLabel("Reason").inputValue()).toBe("Too broad");
    await page.getByLabel("Reason").fill("");
    await button(page, "Approve").press("Enter");
    await shows(result(page), "Your approval is recorded. The run was resumed, and has succeeded.");
    await resultHasFocus();
  });

  it("keeps a fork's note on a live run, and forks in true words", async () => {
    const { ui, page, trellis, visit, read } = await setUp();
    const note = page.getByLabel("A note");
    const alert = page.getByRole("dialog").getByRole("alert");
    let release: () => void;
    const held = new Promise<void>((resolve) => {
      release = resolve;
    });
    const running = trellis("live", { during: (_, name) => name === "fix" && held });
    async function startFork() {
      const from = runIdOf(page);
      await press(page, "Start the fork");
      await expect.poll(() => runIdOf(page), patience).not.toBe(from);
      await expect.poll(async () => (await read()).run.status, patience).not.toBe("running");
      await region(page, "Final outcome").waitFor();
      return read();
    }
    async function forkAt(name) {
      await visit(runIdOf(page), "&tab=graph");
      await card(page, name).dispatchEvent("click");
      await shows(region(page, "Selected step"), name);
      await press(page, "Fork here…");
    }

    await expect
      .poll(
        () =>
          read("live").then(
            ({ tasks }) => tasks.length,
            () => 0,
          ),
        patience,
      )
      .toBeGreaterThan(2);
    await visit("live", "&tab=graph");
    await shows(region(page, "Selected step"), /^fix/);
    await press(page, "Fork here…");
    await note.fill("Mind the");
    release();
    await running;
    await hasStatus(page, "succeeded");
    await page.keyboard.type(" sign");
    expect(await note.inputValue()).toBe("Mind the sign");

    await page.reload();
    await press(page, "Prompt");
    await page.reload();
    expect(await button(page, "Prompt").getAttribute("aria-pressed")).toBe("true");
    await card(page, "Outcome").dispatchEvent("click");
    await shows(region(page, "Selected step"), /^Outcome/);
    expect(await button(page, "Fork here…").count()).toBe(0);

    expect((await ui.espalier("apply", "live")).code).toBe(0);
    await forkAt("fix");
    expect(await note.inputValue()).toBe("Mind the sign");
    await note.fill(tooLong);
    await press(page, "Start the fork");
    await shows(alert, "The note has 20,001 characters");
    await note.fill("Mind the sign");
    expect((await startFork()).run.note).toBe("Mind the sign");
    expect(await page.getByRole("main").innerText()).not.toContain("checkout changed");

    ui.write("espalier.config.mjs", configWith("allowTestChanges: true"));
    await forkAt("fix");
    await press(page, "Start the fork");
    await shows(alert, /has changed.*tick "Go on even if the workflow or its agents have changed"/s);
    await advisesNoOption(page);
    await expectAccessible(page);
    await page.getByLabel("Go on even if").check();
    const { run, tasks } = await startFork();
    expect(run.status).toBe("succeeded");
    expect(JSON.stringify([run.note, tasks.filter(({ inherited }) => !inherited)])).not.toContain("Mind the sign");
  });

  it("shows what a Solve and a Trellis recalled, on the step that opens first", async () => {
    const { page, store, start, trellis, visit } = await setUp();
    const memoryStore = await openSqliteMemoryStore({ path: join(store.stateDir, "lessons.db") });
    onTestFinished(() => memoryStore.close());
    await memoryStore.retain([
      { bank: "shop", id: "sums", text: "Fix the sum in sum.js." },
      { bank: "shop", id: "zebras", text: "Zebras graze." },
    ]);
    const memory = { bank: "shop", tools: true };
    const agents = agentsWith();
    const solve = defineWorkflow({ name: "solving" }, () =>
      Memory({ ...memory, children: Solve({ prompt: "Fix the sum", agents, checks: ["node sum.test.js"] }) }),
    );
    const during = ({ tools }, name) => name === "fix" && tools.recall.execute({ query: "zebras" });
    await Promise.all([start(solve, "solve", { memoryStore }), trellis("trellis", { memory, memoryStore, during })]);

    const inspector = region(page, "Selected step");
    for (const runId of ["solve", "trellis"]) {
      await visit(runId, "&tab=graph&pane=memory");
      await shows(inspector, /^Outcome.*Recalled by this run\s+\w+, before its prompt.*Fix the sum in sum\.js/s);
    }
    await card(page, "fix").dispatchEvent("click");
    await shows(inspector, /Recalled by this step.*fix, with the recall tool.*Zebras graze/s);
  });
});
