import { type ReactNode, useMemo } from "react";
import type { Setup, TrialStanding } from "../../src/wire.js";
import { type RunState, useLiveRun } from "../live-run.js";
import { flowOf, isTrellisRoot } from "../model/flow.js";
import { dateTime, joined } from "../model/format.js";
import { type Step, stepsIn, toneOfRun } from "../model/step.js";
import { Badge, Empty, Fold, Verbatim } from "../parts.js";
import { go, hrefOf, type Route } from "../route.js";
import { RunActions } from "./actions.js";
import { Changes } from "./changes.js";
import { Checks } from "./checks.js";
import { EventLog } from "./event-log.js";
import { Generations } from "./generations.js";
import { Graph } from "./graph.js";
import { Inspector } from "./inspector.js";
import { Verdict } from "./outcome.js";
import { RequestHistory } from "./requests.js";
import { Strips } from "./strips.js";
import { Timeline } from "./timeline.js";
import { TrialNotice, WithDoubt } from "./trial.js";

const titleLength = 140;

function Heading({ state, doubt }: { state: RunState } & TrialStanding): ReactNode {
  const { runId, workflow, input, status, queued, worker, startedAt, branch, forkedFrom, note } = state.run;
  const { prompt } = Object(input) as { prompt?: unknown };
  const title = typeof prompt === "string" && prompt.trim() ? prompt.trim() : workflow;
  return (
    <div className="heading">
      <div className="stack tight">
        <h1>{title.length > titleLength ? `${title.slice(0, titleLength)}…` : title}</h1>
        <div className="row small muted">
          <span role="status">
            <Badge
              tone={toneOfRun(status, doubt)}
              words={queued ? "queued" : worker ? `running on ${worker}` : (doubt?.words ?? status)}
            />
          </span>
          <span>{joined(workflow, runId, dateTime(startedAt), branch && `branch ${branch}`)}</span>
          {forkedFrom && (
            <a href={hrefOf({ run: forkedFrom.runId })}>
              Forked from {forkedFrom.runId} at {forkedFrom.at}
            </a>
          )}
          <Fold title="Input">
            <Verbatim>{JSON.stringify(input, null, 2)}</Verbatim>
          </Fold>
        </div>
        {note && <p className="prose">Note: {note}</p>}
      </div>
      <RunActions run={state.run} tree={state.tree} doubt={doubt} />
    </div>
  );
}

/** Until a person picks a step, the page follows the work. */
function stepToFollow(steps: Step[]): Step | undefined {
  return steps.find(({ tone }) => tone === "running") ?? steps.findLast(({ tasks }) => tasks.length > 0);
}

function Views({ state, route, trellis }: { state: RunState; route: Route; trellis: boolean }): ReactNode {
  const { flow, rows } = useMemo(() => {
    const flow = flowOf(state.tree);
    return { flow, rows: stepsIn(flow) };
  }, [state]);
  const steps = rows.map(({ step }) => step);
  const selected = steps.find(({ id }) => id === route.step) ?? stepToFollow(steps);
  const picking = { selected: selected?.id, select: (step: string) => go({ ...route, step }) };
  const beside = (view: ReactNode): ReactNode =>
    selected ? (
      <div className="split">
        {view}
        <Inspector key={selected.id} step={selected} state={state} />
      </div>
    ) : (
      <Empty>No task has started.</Empty>
    );
  const asked = state.run.questions.length + state.run.approvals.length > 0;
  const tabs = Object.entries({
    Graph: () => beside(<Graph flow={flow} {...picking} />),
    Timeline: () => beside(<Timeline rows={rows} state={state} {...picking} />),
    ...(trellis && {
      Generations: () => <Generations runId={state.run.runId} tree={state.tree} />,
    }),
    ...((trellis || state.tree.top.some(({ type }) => type === "check")) && {
      Checks: () => <Checks tree={state.tree} />,
    }),
    Changes: () => <Changes state={state} />,
    ...(asked && { Steering: () => <RequestHistory run={state.run} /> }),
    Events: () => <EventLog events={state.events} />,
  });
  const [open, view] = tabs.find(([name]) => name.toLowerCase() === route.tab) ?? tabs[0] ?? [];
  return (
    <div className="views">
      <nav aria-label="Views of the run">
        {tabs.map(([name]) => (
          <a
            key={name}
            href={hrefOf({ ...route, tab: name.toLowerCase() })}
            aria-current={name === open ? "page" : undefined}
          >
            {name}
          </a>
        ))}
      </nav>
      <h2 className="unseen">{open}</h2>
      {view?.()}
    </div>
  );
}

export function RunPage({
  runId,
  route,
  view,
}: {
  runId: string;
  route: Route;
  view: Setup["workflow"]["view"];
}): ReactNode {
  const { state, link } = useLiveRun(runId);
  const lost = link === "lost" && (
    <p role="status" className="notice doubtful">
      The server is out of reach. Reconnecting… The run does not depend on it.
    </p>
  );
  if (!state) {
    return (
      <div className="sheet">
        <h1>{link === "missing" ? `This project has no run named ${runId}` : "Opening the run…"}</h1>
        {lost}
      </div>
    );
  }
  const isTrellis = state.run.workflow === "trellis" || state.tree.top.some(isTrellisRoot);
  const trellis = view === "trellis" && isTrellis;
  return (
    <div className="run">
      {lost}
      <WithDoubt run={state.run}>
        {(doubt) => (
          <>
            <Heading state={state} doubt={doubt} />
            <TrialNotice run={state.run} doubt={doubt} />
          </>
        )}
      </WithDoubt>
      <Verdict state={state} trellis={trellis} />
      <Strips state={state} trellis={trellis} />
      <Views state={state} route={route} trellis={trellis} />
    </div>
  );
}
