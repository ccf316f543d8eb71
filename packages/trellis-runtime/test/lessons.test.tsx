import { isTally } from "@espalier/memory-core";
import { openSqliteMemoryStore } from "@espalier/memory-core/sqlite";
import { Memory, Prove, reviseRun, Solve, Task, Trellis } from "@espalier/trellis-runtime";
import { memoryPath } from "@espalier/trellis-runtime/internal";
import { describe, expect, it, onTestFinished } from "vitest";
import { project, writeFiles } from "../../../test-support/project.js";
import { complete, delegate, node, sequence } from "../../../test-support/replies.mjs";
import { cast, run, untilAborted } from "./harness.js";

const prompt = "Fix the cart total";
const checks = ["grep -q right cart.js"];
const policy = { bank: "b", retain: "on-complete", tools: true };
const cart = (word) => `// ${word}\nconst prices = [];\nconst counts = [];\nexports.total = 0;\n`;

async function setUp() {
  const repo = project({ "cart.js": cart("old"), "lib/tax.js": "exports.rate = 7;\n" });
  const store = await openSqliteMemoryStore({ path: memoryPath(repo.stateDir) });
  onTestFinished(() => store.close());
  const where = { cwd: repo.cwd, stateDir: repo.stateDir, sandbox: false, maxConcurrency: 4 };
  const all = async () => (await store.list({ bank: "b" })).filter((memory) => !isTally(memory));
  return {
    ...{ repo, store, where, all },
    run: (tree, more) => run(<Memory {...policy}>{tree}</Memory>, { ...where, ...more }),
    /** The texts with this outcome, as one. */
    kept: async (outcome) =>
      (await all())
        .flatMap(({ text, metadata }) => (metadata.outcome === outcome ? text : []))
        .sort()
        .join("\n"),
  };
}

/** Makes an edit, and says `word` in each of the three ways that a task can. */
const claiming =
  (word, text = word) =>
  async (call) => {
    await call.tools.remember.execute({ content: `Note ${word}.` });
    writeFiles(await call.workspace(), { "cart.js": cart(text) });
    const words = { summary: `Summary ${word}.`, lessons: [`Lesson ${word}.`] };
    return call.meta ? complete(call.meta, words) : words;
  };
const allOf = (word) => new RegExp(`Summary ${word}.*\\nLesson ${word}.*\\nNote ${word}`, "s");
const editor = (...words) => ({
  id: "editor",
  generate: async (call) => ({ text: JSON.stringify(await claiming(...words)(call)) }),
});
const solve = (agents, props) => <Solve {...{ prompt, checks, agents }} ladder={["terra"]} {...props} />;
const rejects = (finding, lessons) => (call) => complete(call.meta, { verdict: "fail", findings: [finding], lessons });

describe("a Solve", () => {
  it("that ends unproven teaches only that it failed and why, once however often it is resumed", async () => {
    const { run, all, store } = await setUp();
    const ran = await run(solve(cast({ terra: claiming("wrong"), "terra-again": claiming("worse") }).agents));
    await ran.resume();
    expect((await all()).map(({ text, metadata }) => [metadata.outcome, metadata.files, text]).sort()).toEqual(
      ["worse", "wrong"].map((word) => [
        "failed",
        '["cart.js"]',
        expect.stringMatching(`^For "${prompt}", the approach "Summary ${word}." failed: .*grep -q right`),
      ]),
    );
    expect((await store.list({ bank: "b" })).filter(isTally)).toEqual([]);
  });

  it("keeps the try that held, the review's lesson and the try that failed through an interruption, and shows later reviews only that lesson", async () => {
    const { run, kept } = await setUp();
    const interrupt = new AbortController();
    const { agents, calls } = cast({
      terra: claiming("hasty", "right, nearly"),
      "terra-again": claiming("right"),
      proof: [],
    });
    const answers = [
      rejects("cart.js: it forgets the tax.", ["Totals use the rate in tax.js."]),
      (call) => Promise.all([untilAborted(call), interrupt.abort()]),
    ];
    const reviewer = cast((call) => answers.shift()?.(call));
    const first = await run(solve({ terra: agents.terra, fable: reviewer.agents.fable }), {
      interrupt: interrupt.signal,
    });
    expect([first.status, await kept("held"), await kept("failed")]).toEqual(["interrupted", "", ""]);
    expect((await first.resume()).status).toBe("succeeded");
    expect(await kept("held")).toMatch(allOf("right"));
    expect(await kept("held")).toContain("Totals use the rate in tax.js.");
    expect(await kept("held")).not.toContain("hasty");
    expect(await kept("failed")).toMatch(/"Summary hasty." failed: The review found: cart.js: it forgets the tax.$/);
    expect(calls.map((call) => call.prompt.includes("do differently"))).toEqual([false, true]);
    expect(reviewer.calls[0].prompt).toContain('add "lessons"');

    const later = cast({ terra: claiming("right") });
    await run(solve(later.agents, { prompt: "Fix the cart total and its tax rate" }));
    const shown = later.calls.map((call) => /<memory_context>.*<\/memory_context>/s.exec(call.prompt)[0]);
    expect(shown.map((block) => [block.includes("rate in tax.js"), /Summary|Lesson right/.test(block)])).toEqual([
      [true, true],
      [true, false],
    ]);
  });

  it("keeps the claims of the rival that won, and of the others only a failure", async () => {
    const { run, kept, all } = await setUp();
    const script = {
      "rival-1": claiming("wrong"),
      "rival-2": claiming("right"),
      "rival-3": claiming("long", "right\n// and longer"),
    };
    await run(solve(cast(script).agents, { rivals: 3 }));
    expect(await kept("held")).toMatch(allOf("right"));
    expect(await kept("held")).not.toMatch(/wrong|long/);
    expect(new Set((await all()).map(({ timestamp }) => timestamp)).size).toBe(1);
    expect(await kept("failed")).toMatch(/^[^\n]*"Summary wrong." failed[^\n]*$/);
  });

  it("that revises keeps the user's feedback even if it fails, and asks for its lesson", async () => {
    const { run, kept, all, where } = await setUp();
    const { runId } = await run(solve(cast({ terra: claiming("right") }).agents));
    const { agents, calls } = cast({ terra: claiming("wrong"), "terra-again": claiming("wrong") });
    const { maxConcurrency: _, ...options } = where;
    await reviseRun(runId, { ...options, agents, ladder: ["terra"], memory: policy, feedback: "Round in tax.js." });
    expect(calls[0].prompt).toMatch(/Lesson right.*the user's feedback states a rule/s);
    expect(calls[0].prompt).not.toContain("do differently");
    expect((await all()).filter(({ metadata }) => metadata.role === "user")).toMatchObject([
      { text: expect.stringMatching(/Fix the cart total.*Round in tax.js.$/), metadata: { files: '["lib/tax.js"]' } },
    ]);
    expect(await kept("held")).not.toContain("wrong");
  });
});

describe("a Trellis", () => {
  const [one, two] = ["one", "two"].map((id) => node(id, "luna", "execute"));
  const trellis = (script) => <Trellis {...{ prompt, checks }} agents={cast(script).agents} />;

  it("drops the claims of a program whose checks failed, though a later one mends it", async () => {
    const { run, kept } = await setUp();
    await run(trellis({ root: [delegate(one), delegate(two)], one: claiming("wrong"), two: claiming("right") }));
    expect(await kept("held")).toMatch(allOf("right"));
    expect(await kept("held")).toContain("Finished root");
    expect(await kept("held")).not.toContain("wrong");
    expect(await kept("failed")).toContain('"Summary wrong." failed');
  });

  it("drops what a review node refuted, and keeps nothing as true when the proof fails", async () => {
    const { run, kept, all } = await setUp();
    const look = node("look", "terra", "review");
    const root = delegate(sequence(one, look, two));
    const steps = { one: claiming("hasty", "right?"), look: rejects("Too hasty."), two: claiming("right") };
    await run(trellis({ root, ...steps, proof: rejects("Not asked for.") }));
    expect((await all()).map(({ metadata }) => metadata.outcome)).toEqual(["failed", "failed"]);
    expect(await kept("failed")).toMatch(/"Summary hasty.".*Too hasty.\n.*"Summary right.".*Not asked for./);
  });
});

describe("plain tasks", () => {
  const edit = (id, ...words) => (
    <Task id={id} agent={editor(...words)} edits>
      Edit the cart
    </Task>
  );
  const prove = (step) => (
    <Prove request={prompt} checks={checks} review={false}>
      {step}
    </Prove>
  );

  it("hold inside a Prove, and a later edit that no proof covers is recalled as unproven", async () => {
    const { run, kept } = await setUp();
    await run([prove(edit("first", "right")), edit("later", "more", "right too")]);
    expect([await kept("held"), await kept("unproven")]).toEqual(
      ["right", "more"].map((word) => expect.stringMatching(allOf(word))),
    );
    const reader = { id: "reader", generate: async (call) => ({ text: call.prompt }) };
    const { output } = await run(
      <Task id="ask" agent={reader}>
        Edit the cart
      </Task>,
    );
    expect(output).toMatch(/unproven[^)]*\) Lesson more/);
  });

  it.each([
    ["its proof fails", [prove(edit("first", "wrong"))]],
    ["the final checks fail", [prove(edit("first", "right")), edit("later", "wrong")]],
  ])("teach only the failure when %s", async (_, tree) => {
    const { run, all } = await setUp();
    expect((await run(tree)).status).toBe("failed");
    expect(await all()).toMatchObject([
      { text: expect.stringContaining('"Summary wrong." failed'), metadata: { outcome: "failed" } },
    ]);
  });
});

it("a lesson has the files that it names, from any folder, and says so once they are rewritten or gone", async () => {
  const { run, repo, all } = await setUp();
  const lessons = ["The cart total lives in cart.js.", "The cart total uses the rate in tax.js."];
  const terra = async (call) => {
    await call.edit({ "../cart.js": cart("right") });
    return complete(call.meta, { lessons });
  };
  await run(solve(cast({ terra }).agents, { checks: ["grep -q right ../cart.js"] }), { cwd: `${repo.cwd}/lib` });
  const files = (await all()).flatMap(({ metadata }) => (metadata.kind === "lesson" ? metadata.files : []));
  expect(files.sort()).toEqual(['["cart.js"]', '["lib/tax.js"]']);
  const block = async () => {
    const reader = { id: "reader", generate: async ({ prompt: text }) => ({ text }) };
    const task = (
      <Task id="ask" agent={reader} memory={{ retain: "off" }}>
        {prompt}
      </Task>
    );
    return (await run(task)).output;
  };
  expect(await block()).not.toContain("files since");
  writeFiles(repo.cwd, { "cart.js": "export class Cart {\n  total() {}\n}\n", "lib/tax.js": null });
  const { agents, calls } = cast({ terra: claiming("right") });
  await run(solve(agents));
  for (const shown of [await block(), calls[0].prompt])
    expect(shown).toMatch(/files since gone: lib\/tax.js\) The cart/);
  expect(calls[0].prompt).toMatch(/files since rewritten: cart.js\) The cart total lives/);
});

it("remember corrects a recalled memory only if the work holds, and refuses an id that it was not shown", async () => {
  const { run, store } = await setUp();
  await store.retain([{ bank: "b", id: "old", text: "The cart total is in euros." }]);
  const correcting = (word) => async (call) => {
    const [, replaces] = /id (\w+)\) The cart total is in euros/.exec(call.prompt);
    const { remember } = call.tools;
    await expect(remember.execute({ content: "No.", replaces: "0badf00d" })).rejects.toThrow("No recalled memory");
    await remember.execute({ content: `The cart total is in ${word} cents.`, replaces });
    await call.edit({ "cart.js": cart(word) });
  };
  await run(solve(cast({ terra: correcting("wrong"), "terra-again": correcting("right") }).agents));
  const found = await store.recall({ bank: "b", query: "cart total euros cents", maxTokens: 2000 });
  expect(found.flatMap(({ text }) => text.match(/is in .*/) ?? [])).toEqual(["is in right cents."]);
});
