import { fix } from "../bill.mjs";

export function script(prompt) {
  if (prompt.includes("Review the change")) {
    const approved = prompt.includes("leftover");
    return [{ reply: { approved, findings: approved ? [] : ["The remainder is still dropped."] } }];
  }
  if (prompt.includes("The remainder"))
    return [{ write: fix }, { reply: { summary: "Handed out the leftover cents." } }];
  return [{ reply: { summary: "Found nothing to change." } }];
}
