// Each action is an `espalier` process. A value from the page is only ever its standard input, the right side of
// `--option=`, or a word after `--`, so none can be read as an option.

import { setTimeout as sleep } from "node:timers/promises";
import type { Journal } from "@espalier/trellis-runtime";
import { newRunId } from "@espalier/trellis-runtime/internal";
import { Refusal, type ResumeRequest } from "@espalier/ui";
import { type Detached, detach, type Ending } from "./detach.js";

export interface CommandOptions {
  workflow: string;
  journal: Journal;
  stateDir: string;
  toWorkers?: boolean;
  /** What workers get of files that are not committed. Default: such files refuse the launch. */
  uncommitted?: "leave";
}

export function flags(values: Record<string, string | number | boolean | undefined>): string[] {
  return Object.entries(values).flatMap(([name, value]) => {
    if (value === undefined || value === false) return [];
    return value === true ? `--${name}` : `--${name}=${value}`;
  });
}

export function budgetFlags({ usd, tokens, minutes }: ResumeRequest["budget"] = {}): string[] {
  return flags({ "max-usd": usd, "max-tokens": tokens, "max-minutes": minutes });
}

function refusal({ code, output }: Ending): Refusal {
  const reason = /^error: (.*)/ms.exec(output)?.[1] ?? output;
  return new Refusal(reason.trim() || `The command ended with ${code ?? "a signal"} and gave no reason.`);
}

/** Resolves when the journal shows that the command has taken the run on. */
export async function underWay(command: Detached, began: () => Promise<unknown>): Promise<void> {
  for (;;) {
    const ending = await Promise.race([command, sleep(100)]);
    if ((await began()) || ending?.code === 0) return;
    if (ending) throw refusal(ending);
  }
}

/** Runs a command that starts a run, and resolves to the run's id. `naming` is the option that gives it that id. */
export async function startRun(
  args: (naming: string) => string[],
  { journal, stateDir, stdin }: CommandOptions & { stdin?: string },
): Promise<string> {
  const runId = newRunId();
  await underWay(detach(args(`--run-id=${runId}`), { stateDir, stdin }), () => journal.get(runId));
  return runId;
}

/** Runs a command to its end, and resolves to what it printed. */
export async function reportOf(
  args: string[],
  { stateDir, stdin }: CommandOptions & { stdin?: string },
): Promise<string> {
  const ending = await detach(args, { stateDir, stdin });
  if (ending.code !== 0) throw refusal(ending);
  return ending.output.trim();
}
