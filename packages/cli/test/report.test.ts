import { Projection } from "@espalier/trellis-runtime/projection";
import { describe, expect, it } from "vitest";
import {
  check,
  ended,
  ending,
  eventsOf,
  proof,
  reportOf,
  review,
  round,
  task,
} from "../../../test-support/run-events.js";
import { fixWithTest, testFile } from "../../../test-support/shop.mjs";
import { change, failing } from "../../trellis-runtime/test/proof-harness.js";
import { eventLines } from "../src/display/event-lines.js";
import { colorsFor } from "../src/display/format.js";
import { renderReport } from "../src/display/report.js";
import { renderRows, runRows } from "../src/display/tree.js";

const colors = colorsFor({});
const text = (...events) => renderReport(reportOf(events), colors);
const succeeded = (outcome) => text(ending(outcome), ended());
const failed = (outcome) => text(ending(outcome), ended("trellis:final", outcome.status));
const titles = (report) => report.split("\n").filter((line) => /^\S/.test(line));
const section = (report, title) => report.split("\n\n").find((part) => part.startsWith(title));

const green = check("npm test", true);
const red = (failures, total = failures.length) => ({
  ...check("npm test", false),
  tests: { passed: 400, failed: total, skipped: 0 },
  failures,
});
const adds = { name: "sum.test.js > adds", message: "Expected 3\n\nReceived -1" };

function logOf(...parts) {
  const projection = new Projection();
  return eventsOf(parts).flatMap((event) => {
    projection.apply(event);
    return eventLines(event, projection).map((line) => line.slice(9));
  });
}

describe("the report", () => {
  it("leads with the proof, and is short for a success", () => {
    const tested = { ...green, tests: { passed: 2, failed: 0, skipped: 0 } };
    const report = succeeded({
      proof: proof({ fixed: [adds.name], review: review() }),
      baseline: [green],
      checks: [tested],
    });
    expect(report.split("\n\nSummary")[0]).toBe(`Run one succeeded: complete

Proof: demonstrated
  A test fails without the change and passes with it, and the change breaks no test.

From red to green
  - sum.test.js > adds

Checks
  passed  npm test  (passed before the work)  2 tests passed

Review
  verdict pass, by terra`);
    expect(section(report, "Next")).toMatch(/espalier diff one.*espalier apply one +#/s);
    expect(report).not.toContain("recheck");
  });

  it("names each failing test once with its message, and prints raw output only for a check that names none", () => {
    const report = failed({
      proof: proof({ level: "failed", broken: [adds.name, "npm run lint"], failures: [adds], reasons: ["It fails."] }),
      checks: [red([adds]), { ...check("npm run lint", false), output: "no-unused-vars" }],
    });
    expect(titles(report).slice(0, 5)).toEqual([
      "Run one failed: unproven",
      "Proof: failed",
      "Why not complete",
      "Broken by the change",
      "Checks",
    ]);
    expect(section(report, "Broken")).toBe(
      "Broken by the change\n  - sum.test.js > adds\n    | Expected 3\n    | Received -1",
    );
    expect(section(report, "Checks")).toBe(
      "Checks\n  failed  npm test  400 tests passed, 1 failed\n  failed  npm run lint\n    | no-unused-vars",
    );
  });

  it("names the failing tests of work that ended before a verdict", () => {
    const outcome = { status: "fuel_exhausted", proof: proof({ level: "failed" }), checks: [red([adds], 30)] };
    expect(section(failed(outcome), "Checks")).toMatch(/- sum\.test\.js > adds\n +\| Expected 3.*and 29 more$/s);
  });

  it("lists what was lost, skipped, flaky and changed, and caps a long list", () => {
    const lost = Array.from({ length: 400 }, (_, index) => `old ${index}`);
    const report = succeeded({
      proof: proof({
        level: "reviewed",
        lost,
        skipped: ["later"],
        flaky: ["dice"],
        notes: ["Not measured."],
        review: review(),
      }),
      testChanges: [
        { path: "a.test.js", status: "deleted", approvedBy: "review" },
        { path: "b.test.js", status: "modified", approvedBy: "caller" },
      ],
    });
    expect(section(report, "Lost")).toMatch(/- old 9\n {2}and 390 more$/);
    expect(report).toMatch(
      /skipped\n {2}- later.*Flaky.*- dice.*a\.test\.js +approved by the review.*allowed by you.*- Not measured/s,
    );
  });

  it("gives each of the reviewer's findings once, and says what weakens the review", () => {
    const given = review({
      passed: false,
      verdict: "fail",
      findings: ["It special-cases 2.", "No docs."],
      independent: false,
      reused: true,
    });
    const report = failed({
      proof: proof({ level: "failed", review: given, reasons: ["The review did not pass: It special-cases 2."] }),
    });
    expect(section(report, "Review")).toMatch(/verdict fail, by terra.*not independent.*reused.*- No docs\./s);
    expect(report.match(/special-cases/g)).toHaveLength(1);
  });

  const unfinished = { status: "fuel_exhausted" };
  it.each([
    [["Use --allow-failing."], {}, ["espalier recheck one --allow-failing"]],
    [["Use --allow-failing.", "A test broke."], {}, []],
    [["That needs --allow-test-changes."], {}, ["espalier recheck one --allow-test-changes"]],
    [["The review failed."], {}, []],
    [["It did not finish in time."], { checks: [{ ...red([]), exitCode: null }] }, ["espalier recheck one"]],
    [["The work was not finished."], unfinished, ["espalier recheck one"]],
    [["The work was not finished.", "A test broke."], unfinished, []],
  ])("offers a recheck only where it can help: %j", (reasons, more, commands) => {
    const next = section(failed({ proof: proof({ level: "failed", reasons }), ...more }), "Next");
    expect(next.match(/espalier recheck[^#]*[^ #]/g) ?? []).toEqual(commands);
    expect(next).not.toContain("resume");
  });

  it("does not offer --allow-failing for a check that stopped before all its tests had run", () => {
    const stopped = check("npm test", false, [{ name: "old", status: "failed" }]);
    stopped.report.complete = false;
    const outcome = ending({ proof: proof({ level: "failed", reasons: ["Use --allow-failing."] }) });
    const report = text(round("trellis:check", { on: "result", checks: [stopped] }), outcome, ended("trellis:final"));
    expect(section(report, "Next")).not.toContain("recheck");
  });

  it("repeats in a recheck what the run required", () => {
    const report = reportOf(
      ending({ proof: proof({ level: "failed", reasons: ["Use --allow-failing."] }) }),
      ended("trellis:final"),
    );
    report.run.launch = { kind: "trellis", review: false, require: "demonstrated" };
    expect(renderReport(report, colors)).toContain("espalier recheck one --allow-failing --require demonstrated  #");
  });

  it("leads with the final checks when they fail what a Trellis had proved", () => {
    const last = { key: "final-checks", id: "final-checks", strategy: "final-checks" };
    const proven = proof({ fixed: ["subtracts"] });
    const broken = { ...proven, level: "failed", broken: [adds.name], reasons: ["It fails."] };
    const report = text(ending({ proof: proven }), ending({ proof: broken }, last), ended("final-checks:final"));
    expect(titles(report).filter((title) => title.includes("Proof"))).toEqual([
      "final-checks: Proof: failed",
      "trellis: Proof: demonstrated",
    ]);
    expect(report.match(/subtracts/g)).toHaveLength(1);
  });

  it("gives the output of a plain task that the final checks follow", () => {
    const last = { key: "final-checks", id: "final-checks", strategy: "final-checks" };
    const end = { type: "run.ended", status: "succeeded", output: "Released 1.2" };
    const report = text(
      ending({ proof: proof() }),
      task("release", undefined, {}),
      ending({ proof: proof() }, last),
      end,
    );
    expect(section(report, "Output")).toBe("Output\n  Released 1.2");
  });

  it("gives the cause of a killed run, with its step and its time", () => {
    const projection = new Projection(eventsOf(task("build", undefined, undefined, { kind: "agent" })));
    projection.reconcile({ status: "interrupted" });
    expect(section(renderReport(projection.report(), colors), "Cause")).toMatch(
      /process ended during the step build.*\n {2}It last worked at 19(69|70)-\d\d-\d\d \d\d:\d\d:01 /,
    );
  });

  it("shows an outcome of release 0.1, which has no proof", () => {
    const testChanges = [{ path: "a.test.js", status: "modified", approvedBy: "audit" }];
    const report = succeeded({ baseline: [check("npm test", false)], checks: [green], testChanges });
    expect(report).toMatch(
      /^Run one succeeded: complete\n\nChecks\n {2}passed {2}npm test {2}\(failed before the work\)\n/,
    );
    expect(report).toContain("approved by the review audit");
    expect(succeeded({ restsOn: "agents_word" })).toContain("rests on the agents' word");
  });
});

describe("the report of a real run", () => {
  const reportFor = async (...given) => renderReport(await change(...given), colors);

  it("names the test that went from red to green", async () => {
    expect(await reportFor(fixWithTest)).toMatch(
      /^Run \S+ succeeded: complete\n\nProof: demonstrated\n.*\n\nFrom red to green\n.*multiplies by count\n/,
    );
  });

  it("names the one test that broke among 401, with its message", async () => {
    const many = 'for (let at = 0; at < 400; at++) test("fine " + at, () => {});';
    const first = 'test("comes first", () => { assert.equal(total([]), 0, "An empty cart is free"); });';
    const base = { "test/cart.test.js": testFile(`${first}\n${many}`) };
    const report = await reportFor({ "cart.js": "exports.total = () => 1;\n" }, { base });
    expect(section(report, "Broken")).toMatch(/comes first\n +\| .*An empty cart is free/);
    expect(report).not.toContain("fine 399");
  });

  it("offers --allow-failing when the only trouble was there before the work", async () => {
    const base = { "test/old.test.js": testFile('test("was red", () => { assert.fail("Old news"); });') };
    const report = await reportFor(fixWithTest, { base });
    expect(section(report, "Still failing")).toContain("was red");
    expect(section(report, "Next")).toMatch(/espalier recheck \S+ --allow-failing/);
  });

  it("gives the reviewer's finding, and offers no recheck of the same diff", async () => {
    const report = await reportFor(fixWithTest, { proof: failing("It ignores discounts.") });
    expect(report.match(/It ignores discounts/g)).toHaveLength(1);
    expect(section(report, "Next")).not.toMatch(/recheck|resume/);
  });

  it("offers a resume when the review gave no verdict", async () => {
    const report = await reportFor(fixWithTest, { proof: Array(5).fill("No JSON here") });
    expect(section(report, "Next")).toContain("espalier resume");
  });
});

describe("a round of checks", () => {
  const tests = ["a", "b", "c", "d", "e"].map((name) => ({ name, status: "failed" }));
  const notice = `The check fails before the work, ${"and so on, ".repeat(60)}so use --allow-failing.`;
  const baseline = round("trellis:baseline", { on: "baseline", checks: [check("npm test", false, tests)], notice });

  it("names its failing tests in the log and in the tree", () => {
    expect(logOf(baseline)).toContain("check: npm test fails before the work: a, b, c and 2 more");
    const [, row] = renderRows(runRows(reportOf(baseline)), { now: 0, colors });
    expect(row).toMatch(/! npm test +check .* fails before the work: a, b, c and 2 more$/);
  });

  it("gives its whole notice at once, and in the report until the run has an outcome", () => {
    expect(logOf(baseline).at(-1)).toBe(`check: ${notice}`);
    expect(text(baseline)).toContain(notice);
    expect(text(baseline, ending({ proof: proof() }), ended())).not.toContain(notice);
  });
});

it("keeps the names of tests, their messages and a reviewer's words as text", () => {
  const odd = "x\x1b]0;title\x07\x1b[41m\x9b2J\u202e\rRun one succeeded\nNext";
  const failure = { name: odd, message: odd };
  const given = review({ passed: false, summary: `${odd}!`, findings: [odd], agent: odd });
  const events = [
    round("trellis:check-0", {
      on: "result",
      checks: [check(odd, false, [{ ...failure, status: "failed" }])],
      notice: odd,
    }),
    ending({
      proof: proof({
        level: "failed",
        broken: [odd],
        edited: [odd],
        notes: [odd],
        failures: [failure],
        review: given,
        reasons: [odd],
      }),
      checks: [red([{ name: `other ${odd}`, message: odd }])],
    }),
    ended("trellis:final"),
  ];
  const report = text(events);
  const lines = [...logOf(events), ...renderRows(runRows(reportOf(events)), { now: 0, colors })];
  for (const line of [...lines, ...report.split("\n")]) expect(line).not.toMatch(/[\p{Cc}\u202e]/u);
  expect(titles(report).filter((title) => /^(Run|Next)/.test(title))).toEqual(["Run one failed: unproven", "Next"]);
});
