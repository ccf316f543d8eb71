// What scripted agents write in the demo's repository, and how they reply.

/** src/split.js, with this expression for the share of the person at `index`. */
export const splitWith = (share) => ({
  path: "src/split.js",
  text: `/** Divides a bill, in cents, among some people. The first ones pay the leftover cents. */
export function split(cents, people) {
  const each = Math.floor(cents / people);
  return Array.from({ length: people }, (_, index) => ${share});
}
`,
});

export const fix = splitWith("each + (index < cents % people ? 1 : 0)");
/** No cent is lost, but it breaks a test that the repository already has. */
export const unfairFix = splitWith("each + (index === 0 ? cents % people : 0)");

export const sumTest = (cents, people) => ({
  path: `test/sum-${cents}.test.js`,
  text: `import assert from "node:assert/strict";
import { test } from "node:test";
import { split } from "../src/split.js";

test("no cent of ${cents} is lost", () => {
  assert.equal(split(${cents}, ${people}).reduce((sum, share) => sum + share), ${cents});
});
`,
});

export const complete = (summary, more) => ({
  reply: {
    outcome: { tag: "complete", summary, acceptance: [{ id: "goal", status: "passed", evidence: [summary] }], ...more },
  },
});

export const isReview = (prompt) => prompt.includes("You are the last review");

export function review(prompt) {
  const fault = prompt.includes("cents % people") ? {} : { verdict: "fail", findings: ["Cents are still lost."] };
  return [complete("Read the diff of split.", { verdict: "pass", ...fault })];
}
