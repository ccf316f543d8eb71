import { complete, fix, isReview, review, sumTest } from "../bill.mjs";

export function script(prompt) {
  if (isReview(prompt)) return review(prompt);
  if (prompt.includes("who pays the leftover cents"))
    return [{ write: fix }, { write: sumTest(1000, 3) }, complete("The first payers take one leftover cent each.")];
  const needs = "a decision on who pays the leftover cents";
  return [
    {
      reply: {
        outcome: { tag: "blocked", summary: "The request leaves a choice open.", tried: ["Read split"], needs },
      },
    },
  ];
}
