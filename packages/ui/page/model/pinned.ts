import type { RunView } from "@espalier/trellis-runtime";
import {
  chargeNotes,
  compact,
  cost,
  count,
  dollarsFor,
  duration,
  type RunTree,
  type Status,
  totalTokens,
  usedWords,
} from "@espalier/trellis-runtime/projection";
import { joined } from "./format.js";

export interface Fact {
  label: string;
  /** Absent when the run does not hold it. It is never filled in from a default. */
  value?: string | number;
  detail?: string;
}

/** Of the run's latest Trellis. */
export function trellisFacts({ top }: RunTree): Fact[] {
  const steps = top.findLast((view) => view.type === "node")?.steps ?? [];
  const metas = steps.map(({ meta }) => meta);
  const limits = metas.findLast((meta) => meta.limits)?.limits;
  const final = steps.find((step) => step.type === "outcome")?.outcome.fuel;
  const fuel = final
    ? { ...final, remaining: final.allocated - final.spent }
    : metas.findLast((meta) => meta.fuel)?.fuel;
  return [
    { label: "Concurrency", value: limits?.maxConcurrency, detail: "pinned" },
    { label: "Author turns", value: limits?.maxTotalAuthorTurns, detail: "at most" },
    { label: "Generations", value: limits?.maxAuthorGenerations, detail: "at most" },
    { label: "Depth", value: limits?.maxAuthorDepth, detail: "at most" },
    {
      label: "Root fuel",
      value: fuel && `${fuel.remaining} left`,
      detail: fuel && `of ${fuel.allocated} allocated`,
    },
    {
      label: "Program",
      value: limits?.maxNodes && `${limits.maxNodes} nodes`,
      detail: `${limits?.maxNesting} deep, ${limits?.maxFanout} wide`,
    },
  ];
}

export function spendFacts({ run, tree }: { run: RunView; tree: RunTree }, now: number): Fact[] {
  const { spend, budget = {}, activeMs, status, updatedAt } = run;
  const against = (limit: number | undefined, words: (amount: number) => string): string =>
    limit === undefined ? "no limit" : `of ${words(limit)}`;
  const unpriced = spend.unpricedCalls > 0;
  const dollars = dollarsFor([budget.usd]);
  return [
    {
      label: "Cost",
      value: cost(spend, dollars) || (unpriced || totalTokens(spend) === 0 ? "not reported" : dollars(0)),
      detail: joined(against(budget.usd, dollars), unpriced && `${spend.unpricedCalls} unpriced`),
    },
    { label: "Tokens", value: compact(totalTokens(spend)), detail: against(budget.tokens, compact) },
    {
      label: "Time",
      value: duration(activeMs + (status === "running" ? now - updatedAt : 0)),
      detail: against(budget.timeMs, duration),
    },
    ...(chargeNotes(run, tree).length > 0
      ? [
          {
            label: "Charged to the budget",
            value: usedWords(run, tree),
            detail: "with calls that did not report it all",
          },
        ]
      : []),
  ];
}

/** One entry for each set of agents and checks that were held alike. */
export function enforcementSummary(enforcement: RunView["enforcement"]): Status[] {
  const alike = new Map<string, { subjects: string[]; sure: boolean }>();
  for (const [subject, { enforced, advisory }] of Object.entries(enforcement)) {
    const held = [enforced.length > 0 ? `enforced: ${enforced.join(", ")}` : "nothing enforced"];
    if (advisory.length > 0) held.push(enforced.length > 0 ? `advisory: ${advisory.join(", ")}` : "all advisory");
    const { subjects = [] } = alike.get(held.join("; ")) ?? {};
    alike.set(held.join("; "), {
      subjects: [...subjects, subject],
      sure: enforced.length > 0 && advisory.length === 0,
    });
  }
  return [...alike].map(([held, { subjects, sure }]) => {
    const agents = subjects.filter((subject) => subject !== "checks");
    const named = [
      agents.length > 1 ? count(agents.length, "agent") : agents[0],
      subjects.includes("checks") && "checks",
    ];
    return { tone: sure ? "good" : "doubtful", words: joined(named.filter(Boolean).join(" and "), held) };
  });
}
