// The comments that `watch` writes. Each begins with a hidden marker that says what it is about, so none is written twice.

import { listPaths } from "@espalier/trellis-ir";
import { briefSpend, type Standing } from "@espalier/trellis-runtime/projection";
import type { Comment } from "../forge/forge.js";
import { inertCell } from "../forge/text.js";
import { quoted } from "../pull/body.js";
import type { Item } from "../queue/standing.js";

export interface Message {
  /** Such as `issue-12-340 ready`. */
  key: string;
  sections: string[];
}

export const markerOf = (key: string): string => `<!-- espalier ${key} -->`;

/** The key of one of our comments. The token may be a person's own, so the author alone does not tell. */
export function keyOf({ author, body }: Comment, self: string): string | undefined {
  return author === self ? /^<!-- espalier ([\w. -]+) -->/.exec(body)?.[1] : undefined;
}

/** What a run's thread is told. Undefined while there is nothing to tell. `again` says how to ask for another try. */
export function resultMessage({ run }: Item, standing: Standing, again: string): Message | undefined {
  const { runId, pull, spend } = run;
  const figures = briefSpend(spend);
  const footer = `Run \`${runId}\`${figures && `: ${figures}`}.`;
  const message = (about: string, ...sections: string[]): Message => ({
    key: `${runId} ${about}`,
    sections: [...sections, footer],
  });
  if (standing.kind === "waiting") return undefined;
  if (standing.kind === "ready") {
    const words = pull?.pushed
      ? `The change is ready for review in #${pull.number}, as ${pull.commit}. Its proof: ${standing.level}.`
      : `The agent found nothing to change in #${pull?.number}.`;
    return message("ready", words);
  }
  if (standing.kind === "person" && standing.needs)
    return message(
      `asks ${standing.needs.question ?? "once"}`,
      "The agent cannot go on without an answer:",
      quoted(standing.why),
      "The next comment here by someone with write access is taken as the answer.",
    );
  if (standing.kind === "person")
    return message(
      `waits ${run.status}`,
      "This needs a person, on the machine where Espalier runs:",
      quoted(standing.why),
    );
  const why = standing.local
    ? `The cause is on the machine where Espalier runs. \`espalier inspect ${runId}\` shows it there.`
    : quoted(standing.why);
  return message("failed", "Espalier has no proven change for this.", why, again);
}

export function conflictMessage(tip: string, base: string, files: readonly string[]): Message {
  return {
    key: `conflict ${tip}`,
    sections: [
      `${inertCell(base)} has moved, and this branch now conflicts with it in ${inertCell(listPaths(files))}.`,
      "Resolve that on the branch, and Espalier builds on your commits. To have the work done afresh, close this pull request and label its issue again.",
    ],
  };
}
