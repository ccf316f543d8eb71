// Each action as the command that takes it.

import type { Budget } from "../journal/events.js";
import type { Action } from "./actions.js";

/** A command line that a POSIX shell reads back as exactly these words. */
export function shellLine(words: readonly string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(" ");
}

function budgetFlags({ usd, tokens, timeMs }: Budget = {}): string[] {
  const flags = [
    usd && `--max-usd ${usd}`,
    tokens && `--max-tokens ${tokens}`,
    timeMs && `--max-minutes ${Math.ceil(timeMs / 60_000)}`,
  ];
  return flags.flatMap((flag) => flag || []);
}

function wordsOf(runId: string, action: Action): (string | false | undefined)[] {
  switch (action.type) {
    case "answer":
      return ["answer", runId, action.question, '"..."', ...budgetFlags(action.budget)];
    case "approve":
      return ["approve", runId, action.approval, ...budgetFlags(action.budget)];
    case "resume": {
      const { budget, acceptChanges, unknownEffects } = action;
      const effects = unknownEffects && `--unknown-effects ${unknownEffects}`;
      return ["resume", runId, ...budgetFlags(budget), acceptChanges && "--accept-changes", effects];
    }
    case "recheck":
      return [
        ...["recheck", runId],
        action.allowFailing && "--allow-failing",
        action.allowTestChanges && "--allow-test-changes",
        action.review === false && "--no-review",
        action.require && `--require ${action.require}`,
        action.needsCheck && '--check "COMMAND"',
      ];
    case "fork": {
      const { id, iteration } = action.at;
      const at = ["--at", shellLine([id]), (iteration > 0 || action.isRepeated) && `--iteration ${iteration}`];
      return ["fork", runId, ...at, action.takesNote && '--note "..."'];
    }
    case "apply":
      return ["apply", runId, action.force && "--force"];
    case "pull_request":
      return ["pr", runId, action.draft && "--draft"];
    case "revise":
      return ["revise", runId, '"..."'];
    case "new_run":
      return [action.workflow === "solve" ? 'run "..."' : "workflow run ..."];
    case "run_queue":
      return ["queue run"];
    case "run_worker":
      return ["worker"];
    case "watch":
      return ["logs", runId, "--follow"];
    case "experiment":
      return ["experiment report", action.experiment];
    default:
      return [action.type, runId];
  }
}

/** Such as `espalier resume RUN --max-usd 10`. Dots stand for the person's own words. */
export function commandFor(runId: string, action: Action): string {
  return ["espalier", ...wordsOf(runId, action)].filter(Boolean).join(" ");
}
