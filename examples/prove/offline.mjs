import { fix, isReview, review, sumTest } from "../bill.mjs";

export function script(prompt) {
  if (isReview(prompt)) return review(prompt);
  return [{ write: prompt.includes("Write a failing test") ? sumTest(1000, 3) : fix }, { reply: "Done." }];
}
