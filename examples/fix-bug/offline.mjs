export const fix = {
  path: "src/split.js",
  text: `/** Divides a bill, in cents, among some people. The first ones pay the leftover cents. */
export function split(cents, people) {
  const each = Math.floor(cents / people);
  return Array.from({ length: people }, (_, index) => each + (index < cents % people ? 1 : 0));
}
`,
};

const complete = (summary, more) => ({
  reply: {
    outcome: { tag: "complete", summary, acceptance: [{ id: "goal", status: "passed", evidence: [summary] }], ...more },
  },
});

export function script(prompt) {
  if (prompt.includes("You are the last review")) {
    const verdict = prompt.includes("cents % people") ? {} : { verdict: "fail", findings: ["Cents are still lost."] };
    return [complete("Read the diff of split.", { verdict: "pass", ...verdict })];
  }
  if (prompt.includes("You are a worker")) return [{ write: fix }, complete("The leftover cents are handed out.")];
  if (prompt.includes("fix: complete")) {
    const result = prompt.includes('"changelog"') ? { result: { changelog: "No cent of a bill is lost." } } : {};
    return [complete("split no longer drops the remainder.", result)];
  }
  const acceptance = [{ id: "goal", requirement: "The shares add up to the bill" }];
  const root = { tag: "agent", id: "fix", role: "luna", work: "execute", goal: "Fix src/split.js", acceptance };
  return [{ reply: { outcome: { tag: "subworkflow", rationale: "One edit.", root } } }];
}
