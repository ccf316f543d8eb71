import { project } from "../../../test-support/project.js";
import { complete, delegate, node } from "../../../test-support/replies.mjs";
import { shop } from "../../../test-support/shop.mjs";
import { editing, trellis } from "./harness.js";

export const checks = ["node --test"];
export const work = node("fix", "luna", "execute");
export const failing = (finding) => (call) => complete(call.meta, { verdict: "fail", findings: [finding] });

/** One worker makes this change to the shop, and the root says `complete`. Unless `proof` is given, the review passes. */
export function change(files, { base = {}, proof, ...props } = {}) {
  const repo = project({ ...shop, ...base });
  return trellis({ root: delegate(work), fix: editing(files), proof }, { repo, checks, ...props });
}

/** What each run of the checks was on, in order. */
export const roundsOf = ({ tasks }) =>
  tasks
    .filter(({ descriptor: { meta } }) => meta.trellis?.phase === "check" && !meta.trellis.verdict)
    .map(({ output }) => `${output.on}${output.rerun ? " again" : ""}${output.reused ? " (reused)" : ""}`);
