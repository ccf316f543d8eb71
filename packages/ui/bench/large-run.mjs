// Opens a run of 2,000 tasks and 50,000 events in Chromium, and scrolls each long view. Build the packages first.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { limitsSchema, nodeKey } from "@espalier/trellis-ir";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { startUi } from "@espalier/ui";
import { machine, timeOpening, timeScrolling, withPage } from "./browser.mjs";

const [generations, workersEach, totalEvents] = [4, 249, 50_000];
const limits = { ...limitsSchema.parse({ maxNodes: 512, maxFanout: 256 }), maxConcurrency: 16 };
const prompt = "Read the module, change what the goal names, and report evidence. ".repeat(40);
const usage = { inputTokens: 3000, outputTokens: 400, usd: 0.01 };

function task(id, trellis, { kind = "runtime", output, progress = 0 }) {
  const key = { id, iteration: 0 };
  const call = kind === "agent" && { agent: "scripted", prompt };
  return [
    {
      type: "task.started",
      ...key,
      attempt: 1,
      kind,
      meta: { trellis: { id: "trellis", limits, ...trellis } },
      ...call,
    },
    ...Array.from({ length: progress }, (_, n) => ({ type: "task.progress", ...key, text: `read src/module-${n}.ts` })),
    { type: "task.finished", ...key, status: "succeeded", output, ...(call && { usage }) },
  ];
}

function generationEvents(generation) {
  const root = { node: "root", key: "trellis", depth: 0, generation, role: "sol", work: "synthesize" };
  const branches = Array.from({ length: workersEach }, (_, n) => ({
    tag: "agent",
    id: `part-${n}`,
    role: "luna",
    work: "research",
    goal: `Study part ${n}`,
    acceptance: [],
  }));
  const reply = { outcome: { tag: "subworkflow", rationale: "Divide it", root: { tag: "parallel", branches } } };
  return [
    ...task(
      `author-${generation}`,
      { ...root, phase: generation ? "continuation" : "initial" },
      { kind: "agent", output: reply },
    ),
    ...task(`validation-${generation}`, { ...root, phase: "validation" }, { output: { ok: true, reply } }),
    ...branches.flatMap(({ id: node, role, work }) => {
      const meta = {
        node,
        key: nodeKey({ author: "trellis", generation, node }),
        parent: "trellis",
        depth: 1,
        generation,
        role,
        work,
      };
      const output = { status: "complete", summary: `Studied ${node}` };
      return [
        ...task(`${meta.key}:worker`, { ...meta, phase: "worker" }, { kind: "agent", output, progress: 46 }),
        ...task(`${meta.key}:settlement`, { ...meta, phase: "settlement" }, { output }),
      ];
    }),
  ];
}

async function record(journal, cwd) {
  const events = Array.from({ length: generations }, (_, generation) => generationEvents(generation)).flat();
  const filler = { type: "task.progress", id: "author-0", iteration: 0, text: "thinking" };
  events.splice(1, 0, ...Array(totalEvents - 2 - events.length).fill(filler));
  const spend = { ...usage, cachedInputTokens: 0, unpricedCalls: 0 };
  const writer = await journal.create("large", {
    type: "run.started",
    workflow: "trellis",
    input: {},
    cwd,
    maxConcurrency: 16,
  });
  await Promise.all(
    [...events, { type: "run.ended", status: "succeeded", spend }].map((event) => writer.append(event)),
  );
  await writer.release();
  return { tasks: events.filter(({ type }) => type === "task.started").length, events: events.length + 2 };
}

const stateDir = mkdtempSync(join(tmpdir(), "espalier-bench-"));
const journal = await openSqliteJournal({ path: join(stateDir, "journal.db") });
console.log(await record(journal, stateDir), machine());
const workflow = { name: "trellis", view: "trellis" };
const server = await startUi({ workflow, project: { name: "bench" }, journal, stateDir, actions: {}, memory: {} });
try {
  await withPage(async (page) => {
    console.log(`open to a drawn graph: ${await timeOpening(page, `${server.url}#run=large`, ".card")}`);
    for (const [tab, selector] of [
      ["Graph", ".react-flow__pane"],
      ["Timeline", ".long-list"],
      ["Events", ".long-list"],
    ]) {
      await page.getByRole("link", { name: tab }).click();
      await page.getByRole("heading", { name: tab }).waitFor();
      console.log(`scroll ${tab}: ${await timeScrolling(page, selector)}`);
    }
  });
} finally {
  await server.close();
  await journal.close();
  rmSync(stateDir, { recursive: true, force: true });
}
