import { expect, it } from "vitest";
import { check, eventsOf, reportOf, round, task } from "../../../test-support/run-events.js";
import { colorsFor } from "../src/display/format.js";
import { liveFrame } from "../src/display/live-frame.js";
import { testBoardOf } from "../src/display/test-board.js";

const colors = colorsFor({});
const member = (node, more) => ({ id: "solve", key: `solve/${node}`, parent: "solve", node, ...more });
const worker = (node, result) =>
  task(node, member(node, { phase: "worker", role: "terra", work: "execute" }), result, { kind: "agent" });
let rounds = 0;
function ran(on, states, { node = "first", ...more } = {}) {
  const tests = Object.entries(states).map(([name, status]) => ({ name, status }));
  const checks = [check("npm test", !Object.values(states).includes("failed"), tests)];
  return round(`round-${rounds++}`, { on, checks, ...more }, member(node));
}

function frameOf(events, { budget, ...size } = {}) {
  const report = reportOf(events);
  const scene = { columns: 100, rows: 30, ...size, colors, now: eventsOf(events).at(-1).at };
  return liveFrame({ ...report, run: { ...report.run, budget } }, { ...scene, board: testBoardOf(report.tasks) });
}

it("shows what runs, the tests and the spend of a run that has no author", () => {
  const events = [
    ran("baseline", { old: "failed", kept: "passed" }),
    worker("first", { usage: { inputTokens: 900, outputTokens: 100, usd: 1 } }),
    ran("result", { old: "passed", kept: "failed", added: "passed" }),
    worker("second"),
    { type: "task.progress", id: "second", iteration: 0, text: "Editing\n\x1b[2Jcart.js" },
  ];
  expect(frameOf(events, { budget: { usd: 2, timeMs: 60_000 } }).map((line) => line.replace(/ +/g, " "))).toEqual([
    "trellis one",
    "! npm test check 1.0s fails before the work: old",
    "✓ first terra execute 1.0s, 1.0k tokens, $1.00",
    "✗ npm test check 1.0s fails on the result: kept",
    "⠋ second terra execute 1.0s",
    " └ Editing cart.js",
    "",
    "Tests 1 failed, 1 passed → 1 failed, 2 passed",
    " ✓ → ✗ kept",
    " ✗ → ✓ old",
    " · → ✓ added",
    "Spend ━━━━━───── $1.00 of $2.00, 1.0k tokens, 8.0s of 1m",
  ]);
});

it("calls a new test red only by its own attempt's run on the old code, and marks a flaky one", () => {
  const boardAfter = (...events) => testBoardOf(reportOf(ran("baseline", { a: "passed" }), events).tasks).tests;
  const result = ran("result", { a: "passed", b: "passed" });
  expect(boardAfter(result, ran("new_tests", { b: "failed" }))).toEqual([
    { name: "b", before: "failed", after: "passed" },
  ]);
  expect(boardAfter(result, ran("new_tests", { b: "failed" }, { node: "rival" }))).toEqual([
    { name: "b", after: "passed" },
  ]);
  expect(boardAfter(ran("result", { a: "failed" }), ran("result", { a: "passed" }, { rerun: true }))).toEqual([
    { name: "a", before: "passed", after: "flaky" },
  ]);
});

it.each([3, 6, 10, 22])("keeps the running step and the spend within %i rows", (rows) => {
  const failing = Object.fromEntries(Array.from({ length: 50 }, (_, at) => [`test ${at}`, "failed"]));
  const finished = Array.from({ length: 30 }, (_, at) => worker(`done-${at}`, {}));
  const lines = frameOf([finished, worker("busy"), rows > 3 ? ran("baseline", failing) : []], { rows, columns: 40 });
  expect(lines.length).toBeLessThanOrEqual(rows);
  expect(lines.join("\n")).toMatch(/busy[\s\S]*\nSpend .*$/);
});
