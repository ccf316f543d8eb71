// How much of its budget a run has used, why that can be more than it reported, and what it needs to go on.

import { totalTokens } from "@espalier/tool-context";
import { listPaths } from "@espalier/trellis-ir";
import { amountOf, type CallEnd, callEndOf, chargeFor, measures, type Totals, totalsOf } from "../journal/charge.js";
import type { Budget } from "../journal/events.js";
import type { Funding } from "./actions.js";
import { compact, dollarsFor, duration } from "./format.js";
import type { RunView, TaskView } from "./projection.js";
import { lacksOnlyBudget } from "./resuming.js";
import type { RunTree } from "./steps.js";
import { nameOfTask, tasksIn } from "./tree.js";

const limits = ["usd", "tokens", "timeMs"] as const;
type Limit = (typeof limits)[number];

/** From this part of a limit on, what is left may all be held back for the root's last turn and for the review. */
const nearlySpent = 0.75;

/** What an attempt counts for beyond what it reported. `silent` says that it reported nothing in some measure. */
interface Surcharge {
  task: TaskView;
  ended: CallEnd;
  silent: boolean;
  extra: Totals;
}

function surchargesOf({ budget }: RunView, tree: RunTree): Surcharge[] {
  return tasksIn(tree).flatMap((task) =>
    task.attempts.flatMap((attempt) => {
      const { endedAt, error, usage, reserved } = attempt;
      const isOpen = endedAt === undefined;
      if (!reserved || (isOpen && task.status === "running" && attempt === task.attempts.at(-1))) return [];
      const ended = isOpen ? "cut_short" : callEndOf(error);
      const [charge, reported] = [chargeFor({ ended, usage, reserved }), amountOf(usage)];
      const extra = totalsOf((measure) =>
        budget?.lenient && reported[measure] === undefined ? 0 : charge[measure] - (reported[measure] ?? 0),
      );
      const charged = measures.filter((measure) => extra[measure] > 0);
      const silent = charged.some((measure) => reported[measure] === undefined);
      return charged.length > 0 ? { task, ended, silent, extra } : [];
    }),
  );
}

const sumOf = (surcharges: readonly Surcharge[]): Totals =>
  totalsOf((measure) => surcharges.reduce((sum, { extra }) => sum + extra[measure], 0));

function usedBy(run: RunView, tree: RunTree): Record<Limit, number> {
  const { usd, tokens } = sumOf(surchargesOf(run, tree));
  return { usd: run.spend.usd + usd, tokens: totalTokens(run.spend) + tokens, timeMs: run.activeMs };
}

const writersFor = ({ budget }: RunView): Record<Limit, (amount: number) => string> => ({
  usd: dollarsFor([budget?.usd]),
  tokens: (amount) => `${compact(amount)} tokens`,
  timeMs: duration,
});

/** Such as `$4.80 of $5.00`. Empty for a run without a budget. */
export function usedWords(run: RunView, tree: RunTree): string {
  const [used, wordsFor] = [usedBy(run, tree), writersFor(run)];
  const parts = limits.flatMap((name) => {
    const limit = run.budget?.[name];
    return limit ? `${wordsFor[name](used[name])} of ${wordsFor[name](limit)}` : [];
  });
  return parts.join(" and ");
}

/** What counts against a budget although no agent reported it, and why. */
export function chargeNotes(run: RunView, tree: RunTree): string[] {
  const [all, wordsFor] = [surchargesOf(run, tree), writersFor(run)];
  const kinds: [Surcharge[], string][] = [
    [
      all.filter(({ ended, silent }) => ended === "cut_short" && silent),
      "A call that is cut short before it reports any usage counts as its whole cap",
    ],
    [
      all.filter(({ ended, silent }) => ended === "cut_short" && !silent),
      "A call that is cut short counts as up to twice what it had reported",
    ],
    [all.filter(({ ended }) => ended === "replied"), "A call whose agent reports no usage counts as its whole cap"],
  ];
  return kinds.flatMap(([surcharges, rule]) => {
    const extra = sumOf(surcharges);
    const amounts = measures.flatMap((measure) => (extra[measure] > 0 ? wordsFor[measure](extra[measure]) : []));
    const names = listPaths([...new Set(surcharges.map(({ task }) => nameOfTask(task)))]);
    return amounts.length > 0
      ? `${rule}, so the budget was charged ${amounts.join(" and ")} more than was reported, for ${names}.`
      : [];
  });
}

/** Each limit doubled, as often as it takes to pass what is used. */
function raised(budget: Budget, used: Record<Limit, number>): Budget {
  const higher: Budget = {};
  for (const name of limits) {
    const limit = budget[name];
    if (limit) higher[name] = limit * 2 ** Math.max(1, Math.floor(Math.log2(used[name] / limit)) + 1);
  }
  return higher;
}

/** Of the limit that is nearest to its end. Undefined for a run without a budget. */
export function partUsed(run: RunView, tree: RunTree): number | undefined {
  const [{ budget = {} }, used] = [run, usedBy(run, tree)];
  const parts = limits.flatMap((name) => (budget[name] ? used[name] / budget[name] : []));
  return parts.length > 0 ? Math.max(...parts) : undefined;
}

/** What a run that has stopped must be given, or had better be given, when it goes on. */
export function fundingFor(run: RunView, tree: RunTree): Funding {
  const { budget = {}, error } = run;
  const [used, part] = [usedBy(run, tree), partUsed(run, tree)];
  // The limit that it met is then that of one of its steps.
  if (part === undefined) return lacksOnlyBudget(run, tree) ? { needs: "edit" } : {};
  const isNeeded =
    lacksOnlyBudget(run, tree) ||
    (error?.code === "blocked" && part >= 1) ||
    (error?.code === "budget_unenforceable" && part >= nearlySpent);
  if (isNeeded) return { budget: raised(budget, used), needs: "budget" };
  return error?.code === "budget_exhausted" || part >= nearlySpent ? { budget: raised(budget, used) } : {};
}

/** Whether these limits, in place of the run's own, raise one and leave none that is used up. */
export function givesMore(run: RunView, tree: RunTree, given: Budget = {}): boolean {
  const used = usedBy(run, tree);
  const own = (name: Limit): number => run.budget?.[name] ?? Number.POSITIVE_INFINITY;
  return (
    limits.some((name) => (given[name] ?? 0) > own(name)) &&
    limits.every((name) => (given[name] ?? own(name)) > used[name])
  );
}
