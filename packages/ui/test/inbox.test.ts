import { join } from "node:path";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import Sqlite from "better-sqlite3";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { scratch } from "../../../test-support/project.js";
import { ending, proof, task } from "../../../test-support/run-events.js";
import { describeWith } from "../../../test-support/services.js";
import { feedbackHeading } from "../../trellis-runtime/src/feedback.js";
import { titlesOf } from "../src/inbox/titles.js";
import { startUi } from "../src/index.js";
import { expectAccessible, hasFocus, openTab, patience, press, region, shows, useBrowser } from "./harness.js";

const usage = { inputTokens: 900, outputTokens: 100, usd: 1.5 };
const spend = { ...usage, cachedInputTokens: 0, unpricedCalls: 0 };
const files = [{ path: "a.js", status: "modified", added: 12, removed: 3 }];
const work = [
  { type: "workspace.created", snapshot: { commit: "c0" } },
  task("work", undefined, { usage }, { kind: "agent" }),
  { type: "workspace.advanced", head: "c1" },
];
const end = (status, more) => ({ type: "run.ended", status, spend, files, ...more });
const succeeded = [work, ending({ proof: proof() }), end("succeeded", { output: { proof: proof() } })];
const failed = [
  work,
  ending({ proof: proof({ level: "failed", reasons: ["A test broke."] }) }),
  end("failed", { error: { code: "unproven", message: "A test broke.", task: "trellis:final" } }),
];
const question = { type: "question.asked", question: "q1", to: "person", node: "root", text: "Which currency?" };
const blocked = [question, end("failed", { error: { code: "blocked", message: "Blocked." } })];
const pull = { type: "pull.updated", pull: { number: 7, url: "https://example.invalid/7" } };

/** `wrap` gives the journal that the server sees. */
async function setUp(wrap = (journal) => journal) {
  const stateDir = scratch();
  const path = join(stateDir, "journal.db");
  const journal = await openSqliteJournal({ path });
  const actions = { launch: vi.fn() };
  const server = await startUi({ project: { name: "shop" }, journal: wrap(journal), stateDir, actions, memory: {} });
  onTestFinished(() => server.close().then(() => journal.close()));

  function begin(runId, events, { prompt = `Do ${runId}`, of, ...more } = {}) {
    const started = {
      type: "run.started",
      workflow: "solve",
      input: { prompt, of },
      launch: { kind: "solve" },
      ...more,
    };
    return journal.create(runId, started, []).then(async (writer) => {
      await Promise.all(events.flat(Number.POSITIVE_INFINITY).map((event) => writer.append(event)));
      return writer;
    });
  }
  const add = async (...given) => (await begin(...given)).release();
  async function append(runId, event) {
    const writer = await journal.claim(runId);
    await writer.append(event);
    await writer.release();
  }
  const rows = async (q = "") =>
    (await (await fetch(`${server.url}api/runs?${new URLSearchParams({ q })}`)).json()).runs;
  const places = async () => Object.fromEntries((await rows()).map((row) => [row.runId, `${row.group}: ${row.words}`]));
  return { url: server.url, path, journal, begin, add, append, rows, places };
}

const withoutOutlines = (journal) =>
  Object.fromEntries(["list", "get", "read"].map((name) => [name, journal[name].bind(journal)]));

describe("the list of runs", () => {
  it.each([
    ["outlines runs", undefined],
    ["does not", withoutOutlines],
  ])("puts each run in its group, and follows it, with a journal that %s", async (_, wrap) => {
    const { begin, add, append, rows, places } = await setUp(wrap);
    await add("ready", succeeded);
    await add("own-workflow", [work, end("succeeded", { output: { proof: proof() } })], { launch: { kind: "file" } });
    await add("failed", failed);
    await add("blocked", blocked);
    await add("killed", work);
    await add("first", [{ type: "run.queued" }]);
    await add("second", [{ type: "run.queued" }]);
    await add("pulled", [succeeded, pull]);
    await add("refused", [succeeded, { type: "pull.refused", message: "It changes CI files." }]);
    await add("proof", succeeded, { workflow: "recheck", of: "ready", launch: { pr: { proofOf: "ready" } } });
    const working = await begin("working", work);
    expect(await places()).toEqual({
      ready: "ready: succeeded",
      "own-workflow": "ready: succeeded",
      failed: "failed: failed",
      blocked: "needs: blocked",
      killed: "failed: interrupted",
      first: "queued: queued",
      second: "queued: queued",
      pulled: "done: pull request #7 opened",
      refused: "needs: succeeded",
      working: "running: running",
    });
    const listed = await rows();
    const row = Object.fromEntries(listed.map((each) => [each.runId, each]));
    expect(row).toMatchObject({
      ready: { proof: { words: "demonstrated" }, size: { files: 1, added: 12, removed: 3 }, spend: { usd: 1.5 } },
      failed: { proof: { words: "failed" }, why: "A test broke." },
      blocked: { asks: "Which currency?" },
      refused: { why: "It changes CI files." },
      working: { spend: { usd: 1.5 } },
    });
    // What a task of a workflow gives is no proof, whatever it says.
    expect(row["own-workflow"].proof).toBeUndefined();
    expect(listed.filter(({ group }) => group === "queued").map(({ runId }) => runId)).toEqual(["first", "second"]);

    await working.append(question);
    await append("ready", { type: "run.applied", head: "c1" });
    await append("killed", { type: "run.discarded" });
    await append("failed", { type: "run.queued" });
    expect(await places()).toMatchObject({
      working: "needs: running",
      ready: "done: applied",
      killed: "done: discarded",
      failed: "queued: queued",
    });
    await working.release();
    expect(await places()).toMatchObject({ working: "failed: interrupted" });
  });

  it("lets a later run take an earlier one's place, unless a good result would be hidden", async () => {
    const { add, append, places } = await setUp();
    for (const runId of ["revised", "revised-badly", "revision-dropped", "forked"]) await add(runId, succeeded);
    for (const runId of ["failed-and-forked", "failed-and-rechecked"]) await add(runId, failed);
    await add("a", succeeded, { of: "revised" });
    await add("b", failed, { of: "revised-badly" });
    await add("c", [succeeded, { type: "run.discarded" }], { of: "revision-dropped" });
    await add("d", succeeded, { forkedFrom: { runId: "forked" } });
    await add("e", failed, { forkedFrom: { runId: "failed-and-forked" } });
    await add("f", succeeded, { workflow: "recheck", of: "failed-and-rechecked" });
    expect(await places()).toMatchObject({
      revised: "done: revised",
      "revised-badly": "ready: succeeded",
      "revision-dropped": "ready: succeeded",
      forked: "ready: succeeded",
      "failed-and-forked": "done: forked",
      "failed-and-rechecked": "done: rechecked",
    });

    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 60_000 });
    onTestFinished(() => void vi.useRealTimers());
    for (const event of blocked) await append("failed-and-forked", event);
    expect(await places()).toMatchObject({ "failed-and-forked": "needs: blocked" });
  });

  it("reads no task of a result, nothing again that has not changed, and goes on past a damaged run", async () => {
    const { add, journal, path, rows } = await setUp();
    for (const [runId, events] of Object.entries({ ready: succeeded, failed, damaged: failed }))
      await add(runId, events);
    const read = vi.spyOn(journal, "read");
    const db = new Sqlite(path);
    db.exec("UPDATE events SET sum = 0 WHERE run = 3");
    db.close();
    await rows();
    expect(await rows()).toMatchObject([
      { runId: "ready" },
      { runId: "damaged", words: "cannot be read", why: expect.stringContaining("damaged") },
      { runId: "failed" },
    ]);
    expect(read.mock.calls.map(([runId]) => runId).filter((runId) => runId !== "damaged")).toEqual(["failed"]);
  });

  it("gives different requests different titles, and equal ones the same", () => {
    const [long, alsoLong] = ["Keep the public API as it is. ".repeat(9), "🌱".repeat(101)];
    const endings = ["x", "y"].flatMap((one) => ["1", "2"].map((other) => `${long}${one} ${long}${other}`));
    const requests = [
      long,
      ...endings,
      `a${alsoLong}b`,
      `a${alsoLong}c`,
      "Short",
      `Fix the login form today\n\n${long}`,
    ];
    const titles = titlesOf([...requests, long]);
    expect(new Set(titles).size).toBe(requests.length);
    expect(titles.slice(-3)).toEqual(["Short", "Fix the login form today …", titles[0]]);
    for (const title of titles) expect(title.length < 300 && title.isWellFormed(), title).toBe(true);
  });
});

describeWith("chromium")("the inbox", () => {
  const open = useBrowser();

  it("finds requests as they were typed, and keeps the search, the place and the focus", async () => {
    const { url, add, append, begin } = await setUp();
    const preamble = "Read CONTRIBUTING.md first, and keep to the style of the code around your change. ".repeat(3);
    for (let n = 0; n < 30; n++) await add(`old-${n}`, succeeded, { prompt: `${preamble}Then mend ticket ${n}.` });
    const prompt = 'Fix the "Save draft" button';
    await add("save", succeeded, { prompt });
    await add("revision", failed, { prompt: `${prompt}\n\n${feedbackHeading}\nAlso on phones`, of: "save" });
    await add("planned", blocked, { workflow: "trellis", input: { prompt: "<img src=x> C:\\temp", role: "sol" } });
    await add("greet", [succeeded, pull], { workflow: "greet", input: { who: "Ada", role: "admin" } });
    await add("roles", [{ type: "run.queued" }], { prompt: "Solve the clash of each user's role" });
    const working = await begin("working", work);
    onTestFinished(() => working.release());

    const page = await open(`${url}#page=runs`);
    const [list, search] = [page.getByRole("navigation", { name: "Runs" }), page.getByLabel("Search runs")];
    const found = () => list.getByRole("link").evaluateAll((links) => links.map(({ dataset }) => dataset.run));
    await shows(
      list,
      /Needs you 1\s+<img src=x>.*Ready to review 31\s+Fix.*Running 1.*Queued 1.*Failed 1\s+Revision: Fix the "Save draft" button/s,
    );
    await shows(region(page, "Ready to review"), /… .*mend ticket 29\..*demonstrated\s+1 file \+12 −3\s+\$1\.50/s);
    await press(page, "Show 6 more");
    await shows(list, "mend ticket 0.");
    await hasFocus(page);
    await region(page, "Done").getByRole("button").click();
    await shows(region(page, "Done"), /greet: Ada, admin\s+pull request #7 opened/);
    await expectAccessible(page);

    const searches = {
      [prompt]: ["save", "revision"],
      role: ["roles"],
      solve: ["roles"],
      "c:\\temp": ["planned"],
      "PHONES failed": ["revision"],
      ada: ["greet"],
      "old-29": ["old-29"],
      prompt: [],
    };
    for (const [query, runIds] of Object.entries(searches)) {
      await search.fill(query);
      await expect.poll(found, { ...patience, message: query }).toEqual(runIds);
    }

    await search.fill("ticket");
    await expect.poll(found, patience).toHaveLength(30);
    const link = list.getByRole("link", { name: "ticket 3." });
    await link.evaluate((element) => element.scrollIntoView({ block: "center" }));
    await page.evaluate("new Promise(requestAnimationFrame)");
    const scrolled = await page.evaluate("scrollY");
    expect(scrolled).toBeGreaterThan(500);
    async function isAsItWas() {
      await link.waitFor();
      await expect.poll(() => page.evaluate("scrollY"), patience).toBe(scrolled);
      expect(await search.inputValue()).toBe("ticket");
    }
    const focused = () => page.evaluate("document.activeElement.dataset.run ?? document.activeElement.tagName");
    await link.press("Enter");
    await shows(page.getByRole("main"), "old-3");
    await hasFocus(page);
    await page.goBack();
    await isAsItWas();
    await expect.poll(focused, patience).toBe("old-3");
    await page.goForward();
    await openTab(page, "Inbox");
    await isAsItWas();
    await page.reload();
    await isAsItWas();

    await link.focus();
    await append("old-3", { type: "run.discarded" });
    await shows(region(page, "Done"), /ticket 3\.\s+discarded/);
    expect(await focused()).toBe("UL");
  });
});
