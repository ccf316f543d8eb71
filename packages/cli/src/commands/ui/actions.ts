// Each action is an `espalier` process. A value from the page is only ever its standard input, the right side of
// `--option=`, or a word after `--`, so none can be read as an option.

import { setTimeout as sleep } from "node:timers/promises";
import type { Journal } from "@espalier/trellis-runtime";
import { newRunId } from "@espalier/trellis-runtime/internal";
import { type Actions, Refusal, type ResumeRequest } from "@espalier/ui";
import { type Detached, detach, type Ending } from "./detach.js";

function flags(values: Record<string, string | number | boolean | undefined>): string[] {
  return Object.entries(values).flatMap(([name, value]) => {
    if (value === undefined || value === false) return [];
    return value === true ? `--${name}` : `--${name}=${value}`;
  });
}

function budgetFlags({ usd, tokens, minutes }: ResumeRequest["budget"] = {}): string[] {
  return flags({ "max-usd": usd, "max-tokens": tokens, "max-minutes": minutes });
}

function refusal({ code, output }: Ending): Refusal {
  const reason = /^error: (.*)/ms.exec(output)?.[1] ?? output;
  return new Refusal(reason.trim() || `The command ended with ${code ?? "a signal"} and gave no reason.`);
}

/** Resolves when the journal shows that the command has taken the run on. */
async function underWay(command: Detached, began: () => Promise<unknown>): Promise<void> {
  for (;;) {
    const ending = await Promise.race([command, sleep(100)]);
    if ((await began()) || ending?.code === 0) return;
    if (ending) throw refusal(ending);
  }
}

export function commandActions(options: {
  workflow: string;
  journal: Journal;
  stateDir: string;
  toWorkers?: boolean;
  /** What workers get of files that are not committed. Default: such files refuse the launch. */
  uncommitted?: "leave";
}): Actions {
  const { workflow, journal, stateDir, toWorkers, uncommitted } = options;

  async function startRun(args: (naming: string) => string[], stdin?: string): Promise<string> {
    const runId = newRunId();
    await underWay(detach(args(`--run-id=${runId}`), { stateDir, stdin }), () => journal.get(runId));
    return runId;
  }

  return {
    launch({ input, maxConcurrency, budget, approvePlans }) {
      const given = [
        ...flags({ "max-concurrency": maxConcurrency, "approve-plans": approvePlans, detach: toWorkers, uncommitted }),
        ...budgetFlags(budget),
      ];
      return startRun(
        (naming) => ["workflow", "run", naming, "--input=-", ...given, "--", workflow],
        JSON.stringify(input),
      );
    },
    fork: (runId, { at, iteration, note }) =>
      startRun((naming) => ["fork", naming, ...flags({ at, iteration, note }), "--", runId]),
    async resume(runId, { budget, acceptChanges, unknownEffects }) {
      const events = await journal.read(runId);
      const after = events.length;
      const isDetached = events[0]?.type === "run.started" && events[0].detached !== undefined;
      const given = [
        ...flags({ "accept-changes": acceptChanges, "unknown-effects": unknownEffects, detach: isDetached }),
        ...flags({ uncommitted: isDetached && acceptChanges && uncommitted }),
        ...budgetFlags(budget),
      ];
      await underWay(detach(["resume", ...given, "--", runId], { stateDir }), async () =>
        (await journal.read(runId, { after })).some(({ type }) => type === "run.resumed"),
      );
    },
    async apply(runId, { force }) {
      const ending = await detach(["apply", ...flags({ force }), "--", runId], { stateDir });
      if (ending.code !== 0) throw refusal(ending);
      return ending.output.trim();
    },
  };
}
