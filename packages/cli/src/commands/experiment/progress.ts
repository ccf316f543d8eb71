import { type ExperimentEvent, successText, type TrialReport } from "@espalier/evals";
import type { Budget } from "@espalier/trellis-runtime";
import { compact, count, dollarsFor, duration } from "@espalier/trellis-runtime/projection";
import { canRedraw, oneLine, printNote } from "../../display/terminal.js";

export interface Progress {
  show(event: ExperimentEvent): void;
  close(): void;
}

function limitsOf({ usd, tokens, timeMs }: Budget): string {
  const limits = [usd && dollarsFor([usd])(usd), tokens && `${compact(tokens)} tokens`, timeMs && duration(timeMs)];
  const given = limits.filter(Boolean).join(", ");
  return given ? `Each may use ${given}.` : "There is no budget.";
}

function trialLine(trial: TrialReport): string {
  const { arm, repetition, timeMs, tokens } = trial;
  const figures = [duration(timeMs), ...(tokens ? [`${compact(tokens)} tokens`] : [])].join(", ");
  return oneLine(`${arm}, ${trial.case}, repetition ${repetition}: ${successText(trial)} (${figures})`, 300);
}

/** A line on standard error for each trial that ends. A terminal also shows those that are running. */
export async function openProgress(): Promise<Progress> {
  const running = new Map<string, number>();
  let [finished, trials] = [0, 0];
  const frame = (): string[] =>
    [...running].map(([runId, since]) => `  running ${runId}  ${duration(Date.now() - since)}`);
  const hide = canRedraw() ? (await import("../../display/live-region.js")).showLive(frame) : undefined;
  return {
    show(event) {
      if (event.type === "trial.started") running.set(event.runId, Date.now());
      else if (event.type === "trial.finished") {
        running.delete(event.trial.runId);
        printNote(`[${++finished}/${trials}] ${trialLine(event.trial)}`);
      } else {
        ({ finished, trials } = event);
        const earlier = finished > 0 ? `, of which ${finished} have finished` : "";
        printNote(`Experiment ${event.id}: ${count(trials, "trial")}${earlier}. ${limitsOf(event.trialBudget)}`);
      }
    },
    close: () => hide?.(),
  };
}
