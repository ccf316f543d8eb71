import { duration, type Tone } from "@espalier/trellis-runtime/projection";
import { type ReactNode, useMemo } from "react";
import { type RunState, useNow } from "../live-run.js";
import { workClock } from "../model/events.js";
import type { Step } from "../model/step.js";
import { Mark, numbered } from "../parts.js";
import type { Picking } from "./graph.js";
import { LongList } from "./long-list.js";

type Row = { step: Step; depth: number };

/** One for each attempt. An attempt whose end was never recorded has no length, unless it is still going. */
function barsOf({ tasks, tone }: Step, now: number): { from: number; to: number; tone: Tone }[] {
  const calls = tasks.filter(({ descriptor }) => descriptor.kind !== "runtime");
  return (calls.length > 0 ? calls : tasks).flatMap(({ attempts, status }) =>
    attempts.map(({ startedAt, endedAt, error }, index) => ({
      from: startedAt,
      to: endedAt ?? (status === "running" && index === attempts.length - 1 ? now : startedAt),
      tone: error && index < attempts.length - 1 ? "bad" : tone,
    })),
  );
}

export function Timeline({
  rows,
  state,
  selected,
  select,
}: Picking & { rows: readonly Row[]; state: RunState }): ReactNode {
  const { status, activeMs, updatedAt } = state.run;
  const now = useNow(status === "running");
  const clock = useMemo(() => workClock(state.events), [state.events]);
  const total = Math.max(1, activeMs + (status === "running" ? now - updatedAt : 0));
  const share = (ms: number): string => `${(100 * ms) / total}%`;
  function row({ step, depth }: Row): ReactNode {
    const bars = barsOf(step, now);
    return (
      <button type="button" className="lane" aria-pressed={step.id === selected} onClick={() => select(step.id)}>
        <span className="row" style={{ paddingLeft: depth * 14 }}>
          <Mark tone={step.tone} />
          <span className="clip">
            {step.name} <small>{step.kind}</small>
          </span>
          <span className="unseen">{step.words}</span>
        </span>
        <span className="track">
          {numbered(bars).map(([key, { from, to, tone }]) => (
            <i key={key} className={tone} style={{ left: share(clock(from)), width: share(to - from) }} />
          ))}
        </span>
        <small>{bars.length > 0 && duration(bars.reduce((sum, { from, to }) => sum + to - from, 0))}</small>
      </button>
    );
  }
  return (
    <div className="listing">
      <div className="lane axis small muted">
        <span>Step</span>
        <span className="row">
          <span>0</span>
          <span>{duration(total / 2)}</span>
          <span>{duration(total)}</span>
        </span>
        <span>Took</span>
      </div>
      <LongList label="Timeline" items={rows} row={row} />
    </div>
  );
}
