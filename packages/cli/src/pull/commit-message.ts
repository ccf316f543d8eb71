// The message of a commit for a pull request.

import type { RunReport, RunView } from "@espalier/trellis-runtime";
import { commitMessage, recordOf } from "@espalier/trellis-runtime/internal";
import type { Addition } from "@espalier/workspace";
import { inertLine } from "../forge/text.js";
import { outcomeOf } from "./body.js";
import { originOf } from "./origin.js";

interface Subject {
  lineage: [RunReport, ...RunReport[]];
  first: RunView;
  base: string;
}

/** The user's own words may close an issue or mention a person. Those of a model or of an issue's reporter may not. */
export function safeMessage(message: string, { lineage, first }: Subject): string {
  const own = originOf(first).issue ? "" : (recordOf(lineage[0]).prompt ?? "");
  // The last paragraph is the runtime's, and names checks such as "pnpm --filter @shop/api test".
  const end = message.includes("\n\n") ? message.lastIndexOf("\n\n") : message.length;
  const lines = message.slice(0, end).split("\n");
  return lines.map((line) => (own.includes(line) ? line : inertLine(line))).join("\n") + message.slice(end);
}

export function messageFor(subject: Subject, { files, parents }: Addition): string {
  const [change] = subject.lineage;
  const request = recordOf(change).prompt ?? `Apply the change of ${change.run.workflow}`;
  const ending = `The change of run ${change.run.runId}.`;
  const message =
    files.length === 0 && parents.length > 1
      ? `Merge ${subject.base}`
      : commitMessage({ title: outcomeOf(change)?.title, request }, ending);
  return safeMessage(message, subject);
}
