import type { RunReport, RunView, TrellisMeta } from "@espalier/trellis-runtime";
import { finalOutcomeOf } from "@espalier/trellis-runtime/projection";
import { compact, counted, joined, span, tokensOf, usd } from "./format.js";
import type { Status } from "./step.js";

export interface Fact {
  label: string;
  /** Absent when the run does not hold it. It is never filled in from a default. */
  value?: string | number;
  detail?: string;
}

/** Of the run's latest Trellis. */
export function trellisFacts({ tasks }: RunReport): Fact[] {
  const roots = tasks.filter(
    ({ status, descriptor: { meta } }) => status !== "discarded" && meta.trellis && meta.trellis.parent === undefined,
  );
  const metas = roots.map(({ descriptor }) => descriptor.meta.trellis as Partial<TrellisMeta>);
  const limits = metas.at(-1)?.limits;
  const last = roots.at(-1);
  const final = last && finalOutcomeOf(last)?.fuel;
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

export function spendFacts({ run }: RunReport, now: number): Fact[] {
  const { spend, budget = {}, activeMs, status, updatedAt } = run;
  const against = (limit: number | undefined, words: (amount: number) => string): string =>
    limit === undefined ? "no limit" : `of ${words(limit)}`;
  const unpriced = spend.unpricedCalls > 0;
  return [
    {
      label: "Cost",
      value:
        spend.usd === 0 && (unpriced || tokensOf(spend) === 0)
          ? "not reported"
          : `${usd(spend.usd)}${unpriced ? "+" : ""}`,
      detail: joined(against(budget.usd, usd), unpriced && `${spend.unpricedCalls} unpriced`),
    },
    { label: "Tokens", value: compact(tokensOf(spend)), detail: against(budget.tokens, compact) },
    {
      label: "Time",
      value: span(activeMs + (status === "running" ? now - updatedAt : 0)),
      detail: against(budget.timeMs, span),
    },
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
      agents.length > 1 ? counted(agents.length, "agent") : agents[0],
      subjects.includes("checks") && "checks",
    ];
    return { tone: sure ? "good" : "doubtful", words: joined(named.filter(Boolean).join(" and "), held) };
  });
}
