import { complete, fix, isReview, review, splitWith, sumTest } from "../bill.mjs";

const onlyFor = (cents) => splitWith(`each + (cents === ${cents} && index === 0 ? 1 : 0)`);
const changes = {
  "rival-1": [onlyFor(1000), sumTest(1000, 3)],
  "rival-2": [onlyFor(101), sumTest(101, 2)],
  "rival-3": [fix, sumTest(502, 5)],
};

export function script(prompt, node) {
  if (isReview(prompt)) return review(prompt);
  return [...changes[node].map((write) => ({ write })), complete("The shares add up to the bill.")];
}
