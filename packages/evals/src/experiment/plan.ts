// What an experiment fixes when it begins. It is plain JSON, and is journaled.

import type { Budget } from "@espalier/trellis-runtime";
import type { Secrets } from "@espalier/trellis-runtime/internal";
import type { Case } from "../cases/read.js";
import { firstRepeat } from "../common.js";
import type { Difference } from "./arms.js";
import { trialBankName } from "./trial-banks.js";

export interface PlannedArm {
  name: string;
  learns: boolean;
  maxConcurrency: number;
  /** The starting banks. Empty when memory is off. */
  banks: string[];
  settings: Record<string, string>;
  differences: Difference[];
}

export interface PlannedCase extends Pick<Case, "id" | "prompt" | "checks"> {
  /** As it was written. */
  revision: string;
  /** What that named when the experiment began. */
  commit: string;
}

export interface Plan {
  id: string;
  name: string;
  seed: number;
  /** The baseline comes first. */
  arms: PlannedArm[];
  cases: PlannedCase[];
  /** For each repetition, the indexes of the cases in the order that every arm takes them. */
  orders: number[][];
  /** What each trial may spend. */
  trialBudget: Budget;
  /** What the definition itself said, so that a resume can tell what was edited. */
  stated: { budget?: Budget; trialBudget?: Budget; memories: string };
  /** The address of the memory store that holds the copies. Absent when no arm has memory. */
  store?: string;
  /** Present when the trials are sealed off from the cases' answers. It lists the ways to them that stay open. */
  openings?: string[];
  /** Keeps its banks apart from those of an experiment with the same id in another journal. */
  nonce: string;
}

export interface Trial {
  runId: string;
  arm: PlannedArm;
  case: PlannedCase;
  /** From 1. */
  repetition: number;
  /** In its repetition's order, from 1. */
  position: number;
  /** The copies of `arm.banks` that its arm has in this repetition. */
  banks: string[];
}

/** The arms' names as a run id can hold them, or their numbers if the names do not tell them apart there. */
function slugsOf(arms: readonly PlannedArm[]): string[] {
  const slugs = arms.map(({ name }) => (name.toLowerCase().match(/[a-z0-9]+/g) ?? []).join("-").slice(0, 18));
  return slugs.includes("") || firstRepeat(slugs) ? slugs.map((_, index) => `arm${index + 1}`) : slugs;
}

/** In the order in which they start: the arms take each case in turn, so that a drift over time touches all alike. */
export function trialsOf({ id, nonce, arms, cases, orders }: Plan): Trial[] {
  const slugs = slugsOf(arms);
  return orders.flatMap((order, round) =>
    order.flatMap((index, place) =>
      arms.map((arm, number) => {
        const sequence = `${id}.${slugs[number]}.r${round + 1}`;
        return {
          runId: `${sequence}.c${index + 1}`,
          arm,
          case: cases[index] as PlannedCase,
          repetition: round + 1,
          position: place + 1,
          banks: arm.banks.map((_, bank) => trialBankName(sequence, nonce, bank)),
        };
      }),
    ),
  );
}

/** Every trial gets the same limit, however early or late it runs. */
export function trialBudgetFor(cap: Budget | undefined, { own, trials }: { own?: Budget; trials: number }): Budget {
  const shares = Math.min(trials, 10);
  const usd = own?.usd ?? (cap?.usd && cap.usd / shares);
  const tokens = own?.tokens ?? (cap?.tokens && Math.max(1, Math.floor(cap.tokens / shares)));
  return { ...(usd && { usd }), ...(tokens && { tokens }), ...(own?.timeMs && { timeMs: own.timeMs }) };
}

/** The plan as the journal stores it, with a mark in place of each secret. */
export function withholdSecrets(plan: Plan, secrets: Secrets): Plan {
  const cases = plan.cases.map((one) => ({ ...one, ...secrets.withhold({ prompt: one.prompt, checks: one.checks }) }));
  return { ...plan, arms: secrets.withhold(plan.arms), cases };
}

/** What differs between the plan on record and the one that the definition gives now. */
export function changesBetween(recorded: Plan, now: Plan): string[] {
  const partsOf = ({ name, seed, orders, arms, cases, stated }: Plan): Map<string, unknown> =>
    new Map<string, unknown>([
      ["name", name],
      ["seed", seed],
      ["repetitions", orders.length],
      ["the order of the cases", orders[0]],
      ["trialBudget", stated.trialBudget],
      ["memories", stated.memories],
      ["the list of arms", arms.map((arm) => arm.name)],
      ["the list of cases", cases.map(({ id }) => id)],
      ...arms.flatMap((arm) =>
        Object.entries(arm.settings).map(([path, value]) => [`${path} of the arm "${arm.name}"`, value] as const),
      ),
      ...cases.map(({ id, prompt, revision, checks }) => [`the case "${id}"`, [prompt, revision, checks]] as const),
    ]);
  const [before, after] = [partsOf(recorded), partsOf(now)];
  const changed = [...new Set([...before.keys(), ...after.keys()])].filter(
    (part) => JSON.stringify(before.get(part)) !== JSON.stringify(after.get(part)),
  );
  // The order follows from other parts, such as the seed, and is named only if none of those explains it.
  return changed.length > 1 ? changed.filter((part) => part !== "the order of the cases") : changed;
}
