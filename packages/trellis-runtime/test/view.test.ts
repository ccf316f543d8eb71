import {
  briefSpend,
  compact,
  count,
  dollars,
  dollarsFor,
  duration,
  isAuthorTurn,
  isDecided,
  nodesIn,
  treeOf,
  unmergedChanges,
} from "@espalier/trellis-runtime/projection";
import { describe, expect, it } from "vitest";
import { delegate, node, parallel, sequence } from "../../../test-support/replies.mjs";
import { check, ended, ending, proof, reportOf, round, task, turn } from "../../../test-support/run-events.js";

const done = { outcome: { tag: "complete", summary: "Done." } };
const outline = ({ all }) => all.map(({ type, name, words }) => `${name ?? type}: ${words}`);
const nodeMeta = (id, more = {}) => ({ key: `trellis/g0/${id}`, parent: "trellis", node: id, depth: 1, ...more });
const settle = (id, output, step = "settlement") =>
  task(`trellis/g0/${id}:${step}`, nodeMeta(id, { phase: "settlement" }), { output });
const reviewMeta = (root) => ({ key: `${root}/proof`, parent: root, node: "proof", phase: "review", work: "review" });
const passing = { output: { verdict: "pass", acceptance: [] } };
const fix = node("fix", "luna", "execute");

describe("the tree of a run", () => {
  it("keeps the shape of each program, with nested authors and nodes that have not started", () => {
    const program = sequence(parallel(fix, node("survey", "fable", "plan")), node("audit", "terra", "review"));
    const events = [
      turn(0, delegate(program)),
      turn(0, delegate(node("callers", "luna", "research")), nodeMeta("survey")),
      task("trellis/g0/fix:worker", nodeMeta("fix", { phase: "worker" }), undefined, { kind: "agent" }),
    ];
    const tree = treeOf(reportOf(events));
    expect(outline(tree)).toEqual([
      "trellis: not yet settled",
      "turn: program accepted",
      "fix: running",
      "survey: not yet settled",
      "turn: program accepted",
      "callers: not started",
      "audit: not started",
    ]);
    expect(tree.top[0].steps[0].program).toMatchObject({
      type: "sequence",
      members: [{ type: "parallel" }, { name: "audit" }],
    });
    expect(outline(treeOf(reportOf(events, { type: "run.ended", status: "cancelled" })))).toContain("audit: not run");
  });

  it("gives a node its latest settlement, and takes no merge for one", () => {
    const change = { base: "c0", commit: "c2", files: [{ path: "sum.js" }] };
    const report = reportOf(
      turn(0, delegate(fix)),
      settle("fix", { status: "complete", change: { ...change, merged: true } }),
      task("trellis:merge-0", { phase: "settlement", merge: true }, { output: { head: "c1" } }),
      settle(
        "fix",
        { status: "runtime_failed", code: "merge_conflict", change: { ...change, merged: false } },
        "conflict",
      ),
    );
    const tree = treeOf(report);
    expect(outline(tree)).toEqual(["trellis: not yet settled", "turn: program accepted", "fix: merge_conflict"]);
    expect(unmergedChanges(report, tree)).toEqual([
      { name: "fix (merge_conflict)", from: "c0", to: "c2", files: ["sum.js"] },
    ]);
  });

  it("matches an approval to its plan by the task that asked, though the programs are equal", () => {
    const ask = (approval, key) => ({ type: "approval.requested", approval, task: key, program: fix });
    const { all } = treeOf(
      reportOf(
        turn(0, delegate(fix)),
        turn(0, delegate(fix), { id: "other", key: "other" }),
        ask("a1", "0:other:plan-0"),
        ask("a2", "0:trellis:plan-0"),
        { type: "approval.decided", approval: "a1", approved: false, reason: "Too broad" },
      ),
    );
    const turns = all.filter(({ type }) => type === "turn");
    expect(turns.map(({ approval, words, program }) => [approval.approval, words, nodesIn(program).length])).toEqual([
      ["a2", "program awaits approval", 1],
      ["a1", "turned down, not run", 0],
    ]);
  });

  it("keeps the iterations of a loop apart", () => {
    const { top } = treeOf(reportOf(turn(0, delegate(fix)), turn(0, done, {}, { iteration: 1 })));
    expect(top.map(({ id, steps }) => [id, steps.map(({ words }) => words)])).toEqual([
      ["0:trellis", ["program accepted"]],
      ["1:trellis", ["replied complete"]],
    ]);
  });

  it("puts the review of a proof among the root's steps, and counts it as no author turn", () => {
    const report = reportOf(
      round("trellis:baseline", { on: "baseline", checks: [check("npm test", true)] }),
      turn(0, done),
      round("trellis:new-tests", { on: "new_tests", checks: [check("npm test", false)] }),
      task("trellis/proof:review", { ...reviewMeta("trellis"), role: "fable" }, passing, { kind: "agent" }),
      ending({ proof: proof() }),
      ended(),
    );
    const { top, ending: last } = treeOf(report);
    expect(top).toHaveLength(1);
    expect(top[0].steps.map(({ type, tone }) => `${type} ${tone}`)).toEqual(
      ["check", "turn", "check", "review", "verdict", "outcome"].map((type) => `${type} good`),
    );
    expect(last.outcome.proof.level).toBe("demonstrated");
    expect(report.tasks.filter(isAuthorTurn).map(({ id }) => id)).toEqual(["trellis:author-0"]);
  });

  it("lists the steps of a proof without an author among the tasks that it proves", () => {
    const prove = { id: "prove", key: "prove", strategy: "prove" };
    const tree = treeOf(
      reportOf(
        round("prove:baseline", { on: "baseline", checks: [] }, prove),
        task("edit", undefined, {}),
        task("prove/proof:review", { ...prove, ...reviewMeta("prove") }, passing, { kind: "agent" }),
        ending({ proof: proof() }, prove),
        ended(),
      ),
    );
    expect(tree.top.map(({ type }) => type)).toEqual(["check", "plain", "review", "verdict", "outcome"]);
  });

  it("leads with the outcome that failed the run, and drops one that a resume has overtaken", () => {
    const other = { id: "other", key: "other" };
    const events = [
      turn(0, done),
      ending({ reasons: ["No."] }),
      turn(0, done, other),
      ending({}, other),
      ended("trellis:final"),
    ];
    expect(treeOf(reportOf(events)).outcomes.map(({ meta }) => meta.key)).toEqual(["trellis", "other"]);
    const resumed = treeOf(reportOf(events, { type: "run.resumed", discarded: [] }, turn(1, done)));
    expect(resumed.outcomes).toEqual([]);
    expect(resumed.top[0].steps.map(({ words }) => words)).toEqual(["replied complete, sent back", "replied complete"]);
  });

  const failure = { status: "failed", error: { code: "prompt_too_long", message: "Too long." } };
  const failedCall = (meta) => task("call", meta, failure, { kind: "agent" });
  it.each([
    ["a failed proof", "unproven", [], true],
    ["a lack of fuel", "fuel_exhausted", [], true],
    ["a lack of budget", "budget_exhausted", [], false],
    ["a failed call of the root", "runtime_failed", failedCall({ phase: "initial" }), false],
    ["a review that gave no verdict", "runtime_failed", failedCall(reviewMeta("trellis")), false],
    [
      "a failed nested author",
      "unproven",
      [turn(0, delegate(fix)), failedCall(nodeMeta("fix", { phase: "initial" }))],
      true,
    ],
  ])("knows whether a resume can alter %s", (_, status, before, decided) => {
    const report = reportOf(before, ending({ status }), ended("trellis:final", status));
    expect(isDecided(report.run, treeOf(report))).toBe(decided);
  });

  it("reads each task a fixed number of times, however long the run is", () => {
    function readsPerTask(generations) {
      const report = reportOf(Array.from({ length: generations }, (_, generation) => turn(generation, delegate(fix))));
      let reads = 0;
      const counting = { get: (target, name) => ++reads && target[name] };
      treeOf({ ...report, tasks: report.tasks.map((one) => new Proxy(one, counting)) });
      return reads / generations;
    }
    expect(readsPerTask(1000)).toBeLessThan(1.1 * readsPerTask(10));
  });
});

it("writes numbers without a unit that rounding has filled", () => {
  expect([0, 999.4, 999.6, 9960, 59_600, 3_599_600].map(duration)).toEqual([
    "0ms",
    "999ms",
    "1.0s",
    "10s",
    "1m 0s",
    "1h 0m",
  ]);
  expect([999, 999.6, 12_400, 999_950].map(compact)).toEqual(["999", "1.0k", "12.4k", "1.0M"]);
  expect([0, 0.00002, 0.0123, 0.05, 0.314, 1200].map(dollars)).toEqual([
    "$0.00",
    "<$0.01",
    "$0.01",
    "$0.05",
    "$0.31",
    "$1,200.00",
  ]);
  const together = (...amounts) => amounts.map(dollarsFor(amounts)).join(" ");
  expect(together(0.06, 0.07, 2, 0)).toBe("$0.06 $0.07 $2.00 $0.00");
  expect(together(0.0123, 2)).toBe("$0.0123 $2.0000");
  expect(together(0.000021, 1e-8, 0.5)).toBe("$0.000021 <$0.000001 $0.500000");
  expect([count(1, "file"), count(1200, "memory", "memories")]).toEqual(["1 file", "1,200 memories"]);
  const spend = { inputTokens: 100, cachedInputTokens: 1000, outputTokens: 100, usd: 0.5, unpricedCalls: 1 };
  expect(briefSpend(spend)).toBe("1.2k tokens, $0.50+");
});
