// What one trial is likely to cost: as earlier trials did, or else as the calls that its strategy is likely to make.

import type { Agent, Usage } from "@espalier/tool-context";
import type { SolveProps, Spend } from "@espalier/trellis-runtime";
import { type SolveSettings, solveSettings, workersOf } from "@espalier/trellis-runtime/internal";
import { totalTokens } from "@espalier/trellis-runtime/projection";
import { type Arm, agentsOf, settingsOf } from "../experiment/arms.js";
import { fingerprintOf } from "../experiment/trial.js";
import { average, sum } from "../report/facts.js";
import type { CallKind, History } from "./history.js";

/** What a figure rests on, from the best to the weakest: earlier trials of the same arm, earlier calls, or calls of an assumed size. */
export const bases = ["trials", "calls", "assumed"] as const;

export interface LikelyCost {
  /** Null when an agent has neither a known price nor priced calls on record. */
  usd: number | null;
  tokens: number;
  basis: (typeof bases)[number];
}

interface Call {
  kind: CallKind;
  agent: Agent | undefined;
  /** How often a trial makes it, on average. */
  times: number;
}

/** Assumed, and not measured: an agent that takes some twenty steps with a cached context, and shorter calls for the rest. */
const assumedSize: Record<CallKind, Usage> = {
  worker: { inputTokens: 60_000, cachedInputTokens: 600_000, outputTokens: 12_000 },
  review: { inputTokens: 30_000, cachedInputTokens: 90_000, outputTokens: 3000 },
  turn: { inputTokens: 30_000, cachedInputTokens: 150_000, outputTokens: 5000 },
};

/** Assumed too: how often a worker's first try is not proven, and then its second. */
const failures = { first: 1 / 3, second: 1 / 2 };

/** Fewer earlier trials or calls than this say too little. */
const fewest = 3;

type Cast = Pick<SolveSettings, "agents" | "reviewer" | "review">;

/** Terra edits, so the review usually falls to Fable. */
const reviewsIn = ({ agents, reviewer, review }: Cast, times: number): Call[] =>
  review === false ? [] : [{ kind: "review", agent: (reviewer ?? agents.fable)[0], times }];

const plannedCalls = (cast: Cast, author: Agent | undefined, times: number): Call[] => [
  { kind: "turn", agent: author, times: 2 * times },
  { kind: "worker", agent: cast.agents.terra[0], times: 2 * times },
  ...reviewsIn(cast, times),
];

function likelyCalls(arm: Arm, isChecked: boolean): Call[] {
  if (arm.strategy === "agent") return [{ kind: "worker", agent: agentsOf(arm)[0], times: 1 }];
  const { agents, reviewer, review, ladder, rivals, role = "sol" } = arm.props;
  const props = { agents, reviewer, review: review !== false && isChecked, ladder, rivals, prompt: "?", checks: ["?"] };
  const settings = solveSettings({ props: props as SolveProps }, `The arm "${arm.name}"`);
  if (arm.strategy === "trellis") return plannedCalls(settings, settings.agents[role][0], 1);
  return settings.ladder.flatMap((who, rung) => {
    const reached = (failures.first * failures.second) ** rung;
    if (who === "plan") return plannedCalls(settings, settings.agents.sol[0], reached);
    const calls = workersOf(settings, { role: who, rung }).map(({ agent: [agent] }, at): Call => {
      return { kind: "worker", agent, times: reached * (at === 0 ? 1 + failures.first : 1) };
    });
    return [...calls, ...reviewsIn(settings, reached)];
  });
}

function meanCost(spends: readonly Spend[]): Omit<LikelyCost, "basis"> {
  const isPriced = spends.every(({ unpricedCalls }) => unpricedCalls === 0);
  return { tokens: average(spends.map(totalTokens)), usd: isPriced ? average(spends.map(({ usd }) => usd)) : null };
}

/** As this agent's earlier calls of the kind, or else at its price for the size of other agents' calls, or the assumed one. */
export function costOfCall({ kind, agent }: Omit<Call, "times">, { calls }: History): LikelyCost {
  const alike = calls.filter((call) => call.kind === kind);
  const own = alike.filter((call) => call.agent === agent?.id).map(({ spend }) => spend);
  if (own.length >= fewest) return { ...meanCost(own), basis: "calls" };
  const sizes: Usage[] = alike.length >= fewest ? alike.map(({ spend }) => spend) : [assumedSize[kind]];
  const rates = agent?.rates?.();
  const priceOf = ({ inputTokens, cachedInputTokens = 0, outputTokens }: Usage): number =>
    rates ? (inputTokens * rates.input + cachedInputTokens * rates.cachedInput + outputTokens * rates.output) / 1e6 : 0;
  return {
    tokens: average(sizes.map(totalTokens)),
    usd: rates ? average(sizes.map(priceOf)) : null,
    basis: alike.length >= fewest ? "calls" : "assumed",
  };
}

/** Each cost, as many times as is given. The whole rests on the weakest of their bases. */
export function addCosts(parts: readonly [LikelyCost, times: number][]): LikelyCost {
  return {
    usd: parts.some(([{ usd }]) => usd === null) ? null : sum(parts.map(([{ usd }, times]) => Number(usd) * times)),
    tokens: sum(parts.map(([{ tokens }, times]) => tokens * times)),
    basis: bases.findLast((basis) => parts.some(([cost]) => cost.basis === basis)) ?? "assumed",
  };
}

/** `isChecked` says whether its cases have checks, without which there is no review. */
export function costOfTrial(arm: Arm, { history, isChecked }: { history: History; isChecked: boolean }): LikelyCost {
  const settings = fingerprintOf(settingsOf(arm));
  const earlier = history.trials.filter((trial) => trial.settings === settings).map(({ spend }) => spend);
  if (earlier.length >= fewest) return { ...meanCost(earlier), basis: "trials" };
  return addCosts(likelyCalls(arm, isChecked).map((call) => [costOfCall(call, history), call.times]));
}
