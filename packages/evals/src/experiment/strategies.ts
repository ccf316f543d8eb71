// What an arm can run, and which settings each strategy has. The strategies themselves are the runtime's.

import type { MemoryPolicy } from "@espalier/memory-core";
import type { Check } from "@espalier/proof";
import { type Children, Solve, type SolveProps, Trellis, type TrellisProps } from "@espalier/trellis-runtime";
import { castSchema, concurrencyFor, proofOptionsShape, UnprovenWorker } from "@espalier/trellis-runtime/internal";
import type { ArmProps, SharedProps } from "./define.js";

/** `solve` is what `espalier run` does, and `agent` is one call of one agent, with no proof. */
export const strategies = ["trellis", "solve", "agent"] as const;
export type Strategy = (typeof strategies)[number];

export type StrategyProps = Omit<SharedProps, "strategy" | "memory" | "instructions"> &
  Required<Pick<SharedProps, "agents" | "maxConcurrency">>;

const proving = [...Object.keys(proofOptionsShape), "reviewer", "criticalExecutionPolicy", "maxConcurrency"];

const settings: Record<Strategy, string[]> = {
  trellis: ["agents", ...proving, "role", "work", "acceptance", "limits", "outputs"],
  solve: ["agents", ...proving, "ladder", "rivals"],
  agent: ["agents", "checks", "role"],
};

export const takes = (strategy: Strategy, setting: string): boolean =>
  [...settings[strategy], "strategy", "memory", "instructions"].includes(setting);

/** The strategy that these settings name or imply, if any. */
export function strategyOf({ strategy, ladder, rivals }: ArmProps): Strategy | undefined {
  return strategy ?? (ladder !== undefined || rivals !== undefined ? "solve" : undefined);
}

/** The settings that the strategy has. The one agent of `agent` falls back to another role's, as those of a Solve do. */
export function propsOf(strategy: Strategy, all: SharedProps): StrategyProps {
  const { agents = {}, role = "sol", rivals, maxConcurrency } = all;
  const own = Object.fromEntries(Object.entries(all).filter(([setting]) => settings[strategy].includes(setting)));
  if (strategy !== "agent")
    return { ...own, agents, maxConcurrency: maxConcurrency ?? concurrencyFor(strategy === "solve" ? rivals : 1) };
  const agent = agents[role] ?? castSchema.safeParse(agents).data?.[role];
  return { ...own, agents: agent ? { [role]: agent } : {}, maxConcurrency: 1 };
}

interface Work {
  prompt: string;
  checks: Check[];
  memory: MemoryPolicy | false;
}

function stepOf(strategy: Strategy, props: StrategyProps, { prompt, checks }: Omit<Work, "memory">): Children {
  if (strategy === "trellis") return Trellis({ ...props, prompt, checks } as TrellisProps);
  const { maxConcurrency: _ofTheRun, ...rest } = props;
  if (strategy === "solve") return Solve({ ...rest, prompt, checks } as SolveProps);
  return UnprovenWorker({ prompt, checks, agent: Object.values(props.agents).flat() });
}

/** What one trial runs. Its memory is always stated, so no default can give a trial the project's bank. */
export function workOf({ strategy, props }: { strategy: Strategy; props: StrategyProps }, work: Work): Children {
  return { kind: "memory", policy: work.memory, children: stepOf(strategy, props, work) };
}
