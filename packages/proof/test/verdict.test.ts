import { assess, judge, needsReview, nextObservation, summarizeCheck } from "@espalier/proof/verdict";
import { describe, expect, it } from "vitest";
import { seeded } from "../../../test-support/random.js";

const statuses = { "+": "passed", "-": "failed", "~": "skipped" };

/** A run of a check. `a.js/x+ a.js/y-` has the test x of a.js passing, and y failing. */
function ran(tests, { runner = "node", message = "Expected 1", ...report } = {}) {
  const results = [...tests.matchAll(/(\S+)\/(\w+)([-+~])/g)].map(([, file, title, mark]) => ({
    ...{ name: `${file} > ${title}`, runner, file, titles: [title], status: statuses[mark] },
    ...(mark === "-" && { message }),
  }));
  const passed = !tests.includes("-") && !report.notLoaded;
  const whole = { tests: results, notLoaded: [], endedEarly: [], snapshotsWritten: [], complete: true, ...report };
  return { command: "test", passed, exitCode: passed ? 0 : 1, output: "", report: whole };
}
const exited = (exitCode, output = "") => ({ command: "test", passed: exitCode === 0, exitCode, output });

const code = [{ path: "code.js", status: "modified" }];
const changeOf = (more) => ({
  code,
  tests: [],
  settings: [],
  changedChecks: [],
  notSeparated: [],
  newNames: [],
  ...more,
});
const added = (path) => ({ tests: [{ path, status: "added", onlyAdds: true }] });
const passing = { passed: true, findings: [], acceptance: [], summary: "Fine" };
const evidenceOf = (runs, change, more) => ({
  commit: "c",
  checks: [{ command: "test", ...runs }],
  change: changeOf(change),
  ...more,
});
const proofOf = (runs, change, policy) => judge(evidenceOf(runs, change, { review: passing }), policy);

describe("a new test", () => {
  const runs = { baseline: ran("a.js/old+"), result: ran("a.js/old+ b.js/new+") };
  const notLoaded = [{ name: "b.js", file: "b.js", message: "SyntaxError" }];

  it.each([
    ["fails on the base code", ran("b.js/new-"), "fixed", "demonstrated"],
    ["passes on the base code", ran("b.js/new+"), "passOnBase", "reviewed"],
    ["does not load on the base code", ran("", { notLoaded }), "needNewCode", "reviewed"],
    ["is in a build that fails before any test", exited(2), "needNewCode", "reviewed"],
    [
      "calls a function that the change adds",
      ran("b.js/new-", { message: "TypeError: cart.size is not a function" }),
      "needNewCode",
      "reviewed",
    ],
    [
      "meets a missing name that the change does not add",
      ran("b.js/new-", { message: "TypeError: x.map is not a function" }),
      "fixed",
      "demonstrated",
    ],
  ])("that %s", (_, newTests, list, level) => {
    const proof = proofOf({ ...runs, newTests }, { ...added("b.js"), newNames: ["size"] });
    expect(proof).toMatchObject({ level, [list]: ["b.js > new"] });
  });

  it("that hangs on the base code is reported as not measured", () => {
    const proof = proofOf({ ...runs, newTests: exited(null) }, added("b.js"));
    expect(proof).toMatchObject({
      level: "reviewed",
      needNewCode: [],
      notes: [expect.stringMatching(/Not measured.*new/)],
    });
  });

  it("of which the base code says nothing is reported as not measured", () => {
    expect(proofOf({ ...runs, newTests: ran("a.js/old+") }, added("b.js"))).toMatchObject({
      level: "reviewed",
      notes: [expect.stringMatching(/Not measured.*new/)],
    });
  });

  it("that is skipped is excused only by a test that is fixed", () => {
    const skipped = {
      baseline: ran("a.js/old-"),
      result: ran("a.js/old+ b.js/new~"),
      newTests: ran("a.js/old- b.js/new~"),
    };
    expect(proofOf(skipped, added("b.js"))).toMatchObject({ level: "demonstrated", skipped: ["b.js > new"] });
    expect(proofOf({ ...skipped, baseline: ran("a.js/old+"), newTests: ran("b.js/new~") }, added("b.js")).level).toBe(
      "failed",
    );
  });
});

describe("an unchanged test", () => {
  it.each([
    ["fails twice, then passes", { baseline: "-", result: "+", baselineRerun: "-" }, "fixed", "demonstrated"],
    ["fails only once on the base", { baseline: "-", result: "+", baselineRerun: "+" }, "flaky", "reviewed"],
    ["fails only once on the result", { baseline: "+", result: "-", resultRerun: "+" }, "flaky", "reviewed"],
    ["fails twice on the result", { baseline: "+", result: "-", resultRerun: "-" }, "broken", "failed"],
    ["fails, and is skipped in the rerun", { baseline: "+", result: "-", resultRerun: "~" }, "broken", "failed"],
    ["was skipped, and now fails", { baseline: "~", result: "-", resultRerun: "-" }, "broken", "failed"],
    ["fails on both sides", { baseline: "-", result: "-" }, "stillFailing", "failed"],
    ["is now skipped", { baseline: "+", result: "~" }, "lost", "reviewed"],
  ])("that %s", (_, marks, list, level) => {
    const runs = Object.fromEntries(
      Object.entries(marks).map(([side, mark]) => [side, ran(`a.js/other+ a.js/old${mark}`)]),
    );
    expect(proofOf(runs)).toMatchObject({ level, [list]: ["a.js > old"] });
  });

  it("is fixed by a changed fixture only if it fails twice with that fixture on the base code", () => {
    const fixture = { tests: [{ path: "expected.txt", status: "modified", onlyAdds: false }] };
    const runs = {
      baseline: ran("a.js/old+"),
      result: ran("a.js/old+"),
      originalTests: ran("a.js/old-"),
      newTests: ran("a.js/old-"),
    };
    expect(nextObservation(evidenceOf(runs, fixture))).toMatchObject({ observation: "newTestsRerun" });
    expect(proofOf({ ...runs, newTestsRerun: ran("a.js/old-") }, fixture).fixed).toEqual(["a.js > old"]);
    expect(proofOf({ ...runs, newTestsRerun: ran("a.js/old+") }, fixture).fixed).toEqual([]);
  });
});

it("a test process that ends early is excused only if it did so before, and no test is lost", () => {
  const early = (tests) => ran(tests, { endedEarly: ["b.js"], complete: false });
  const baseline = early("a.js/x+ b.js/y+ b.js/z+");
  expect(proofOf({ baseline, result: baseline })).toMatchObject({
    level: "reviewed",
    notes: [expect.stringContaining("ends early")],
  });
  expect(proofOf({ baseline, result: early("a.js/x+ b.js/y+") }).level).toBe("failed");
  expect(proofOf({ baseline: ran("a.js/x+"), result: early("a.js/x+") }).level).toBe("failed");
});

describe("a check that names no tests", () => {
  const runs = { baseline: exited(0), result: exited(0), originalTests: exited(0) };
  const twice = (run) => ({ ...runs, newTests: run, newTestsRerun: run });

  it("demonstrates a change that its new test fails without", () => {
    expect(proofOf(twice(exited(1, "not equal")), added("test/b.sh")).fixed).toEqual(["test"]);
  });

  it.each([
    ["does not compile", twice(exited(2, "b.ts(1,1): error TS2305")), {}],
    ["only times out", twice(exited(null)), {}],
    ["has a changed script", twice(exited(1)), { changedChecks: ["test"] }],
  ])("demonstrates nothing where the base code %s", (_, seen, more) => {
    expect(proofOf(seen, { ...added("test/b.sh"), ...more })).toMatchObject({ level: "reviewed", fixed: [] });
  });
});

describe("a check that was detected", () => {
  const red = { baseline: ran("a.js/old-"), result: ran("a.js/old-") };

  it("keeps its old failures if its report is complete", () => {
    expect(proofOf({ ...red, detected: "test" }).level).toBe("reviewed");
    expect(proofOf({ ...red, result: ran("a.js/old-", { complete: false }), detected: "test" }).level).toBe("failed");
  });

  it("does not count if it is a lint that failed before, but does if it passed", () => {
    expect(proofOf({ baseline: exited(1), result: exited(1), detected: "lint" })).toMatchObject({
      level: "reviewed",
      notes: [expect.stringContaining("do not count")],
    });
    expect(proofOf({ baseline: exited(0), result: exited(1), resultRerun: exited(1), detected: "lint" }).level).toBe(
      "failed",
    );
  });
});

describe("the next observation", () => {
  const edited = { tests: [{ path: "b.js", status: "modified", onlyAdds: true }] };
  const runsBy = (runner) => ({
    baseline: ran("a.js/x+ b.js/y+", { runner }),
    result: ran("a.js/x+ b.js/y+ b.js/z+", { runner }),
  });
  const next = (runs, change) => {
    const plan = nextObservation(evidenceOf(runs, change));
    return plan && [plan.observation, plan.runs[0].only?.map(({ titles }) => titles[0]).join("") ?? "all"];
  };

  it("takes only the changed files, unless they share a process with the others or hold no tests", () => {
    expect(next(runsBy("node"), edited)).toEqual(["originalTests", "y"]);
    expect(next(runsBy("pytest"), edited)).toEqual(["originalTests", "all"]);
    expect(next({ ...runsBy("pytest"), originalTests: ran("") }, edited)).toEqual(["newTests", "yz"]);
    expect(next(runsBy("node"), added("fixture.json"))).toEqual(["originalTests", "all"]);
  });

  it.each([
    ["go", "a/new_test.go", "added", ["originalTests", "x"]],
    ["go", "c/new_test.go", "added", ["newTests", "z"]],
    ["cargo", "tests/new.rs", "added", ["newTests", "z"]],
    ["cargo", "tests/new.rs", "modified", ["originalTests", "all"]],
    ["cargo", "src/tests/new.rs", "added", ["originalTests", "all"]],
    ["cargo", "tests/suite/tests/new.rs", "added", ["originalTests", "all"]],
  ])("under %s, takes the old tests that share a process with %s, which is %s", (runner, path, status, wanted) => {
    const old = "a/one/x+ b/one/y+";
    const runs = { baseline: ran(old, { runner }), result: ran(`${old} ${path}/z+`, { runner }) };
    expect(next(runs, { tests: [{ path, status, onlyAdds: true }] })).toEqual(wanted);
  });

  it("is none when no test changed, and none once a new test has failed", () => {
    expect(next(runsBy("node"))).toBeUndefined();
    expect(next({ baseline: ran("a.js/x+"), result: ran("a.js/x- b.js/z-") }, added("b.js"))).toBeUndefined();
  });
});

it("whatever the runs show, the plan ends and the verdict keeps its promises", () => {
  const random = seeded(12);
  const levels = new Set();
  for (let round = 0; round < 3000; round++) {
    const mark = () => random.pick(["+", "+", "+", "+", "-", "~", ""]);
    const run = () =>
      ran(["a.js/x", "a.js/y", "b.js/z"].map((test) => test + mark()).join(" "), {
        complete: random.pick([true, true, false]),
      });
    const change = random.pick([{}, added("b.js"), { tests: [{ path: "a.js", status: "modified", onlyAdds: false }] }]);
    const policy = { review: random.pick([true, false]), allowFailing: random.pick([true, false]) };
    const evidence = evidenceOf({}, change);
    const [runs] = evidence.checks;
    for (let plan = nextObservation(evidence, policy); plan; plan = nextObservation(evidence, policy)) {
      expect(runs[plan.observation]).toBeUndefined();
      runs[plan.observation] = run();
    }
    const { level, fixed, broken, lost, stillFailing, reasons } = judge({ ...evidence, review: passing }, policy);
    const saw = (side, name, status) =>
      runs[side]?.report.tests.some((test) => test.name === name && test.status === status);
    levels.add(level);
    expect(level === "failed").toBe(reasons.length > 0);
    expect(needsReview(evidence, policy)).toBe(policy.review && level !== "failed");
    if (level === "failed") continue;
    expect(broken).toEqual([]);
    expect(level).toBe(fixed.length > 0 ? "demonstrated" : "reviewed");
    if (!policy.review) expect([level, lost, stillFailing]).toEqual(["demonstrated", [], []]);
    if (!policy.allowFailing) expect(stillFailing).toEqual([]);
    for (const name of fixed) {
      expect(["result", "resultRerun"].some((side) => saw(side, name, "failed"))).toBe(false);
      expect(["baselineRerun", "newTests"].some((side) => saw(side, name, "failed"))).toBe(true);
    }
    expect(judge(evidence, { ...policy, review: true }).level).toBe("failed");
  }
  expect([...levels].sort()).toEqual(["demonstrated", "failed", "reviewed"]);
});

it("sorts 100,000 tests, and keeps the messages of the first 20 that fail", () => {
  const many = (mark) => ran(Array.from({ length: 100_000 }, (_, at) => `f${at % 1000}.js/t${at}${mark}`).join(" "));
  const result = many("-");
  const { broken, failures } = assess(evidenceOf({ baseline: many("+"), result }));
  expect([broken.length, failures.length]).toEqual([100_000, 20]);
  expect(summarizeCheck(result)).toMatchObject({ tests: { failed: 100_000 }, failures });
});
