import { complete, fix, isReview, review, sumTest } from "../bill.mjs";

export function script(prompt) {
  if (isReview(prompt)) return review(prompt);
  if (prompt.includes("You are a worker"))
    return [{ write: fix }, { write: sumTest(1000, 3) }, complete("The leftover cents are handed out.")];
  if (prompt.includes("fix: complete")) {
    const result = prompt.includes('"changelog"') ? { result: { changelog: "No cent of a bill is lost." } } : {};
    return [complete("split no longer drops the remainder.", result)];
  }
  const acceptance = [{ id: "goal", requirement: "The shares add up to the bill" }];
  const root = { tag: "agent", id: "fix", role: "luna", work: "execute", goal: "Fix src/split.js", acceptance };
  return [{ reply: { outcome: { tag: "subworkflow", rationale: "One edit.", root } } }];
}
