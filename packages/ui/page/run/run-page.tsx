import { cost, duration, requestWordsOf } from "@espalier/trellis-runtime/projection";
import { type ReactNode, useMemo } from "react";
import type { Relative } from "../../src/review-wire.js";
import type { Setup, TrialStanding } from "../../src/wire.js";
import { type RunState, useLiveRun } from "../live-run.js";
import { flowOf, isTrellisRoot } from "../model/flow.js";
import { dateTime, joined, startOf } from "../model/format.js";
import { type Step, stepsIn, toneOfRun } from "../model/step.js";
import { Badge, Empty, Fold, Verbatim } from "../parts.js";
import { noPosition, type ReviewRoute, reviewHref } from "../review/address.js";
import { otherCandidates } from "../review/candidate.js";
import { Compare } from "../review/compare.js";
import { FamilyLinks, useFamily } from "../review/family.js";
import { Review } from "../review/review.js";
import { go, type Route } from "../route.js";
import { RunActions } from "./actions.js";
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

interface Shown extends TrialStanding {
  state: RunState;
  family: readonly Relative[];
}

function Heading({ state, family, doubt }: Shown): ReactNode {
  const { runId, workflow, input, status, queued, worker, startedAt, branch, note, error, spend, activeMs } = state.run;
  const isBlocked = status === "failed" && error?.code === "blocked";
  const title = requestWordsOf(state.run).request.trim().split("\n", 1)[0] || workflow;
  return (
    <div className="heading">
      <div className="stack tight">
        <h1>{startOf(title, titleLength)}</h1>
        <div className="row small muted">
          <span role="status">
            <Badge
              tone={isBlocked ? "doubtful" : toneOfRun(status, doubt)}
              words={
                queued ? "queued" : worker ? `running on ${worker}` : isBlocked ? "blocked" : (doubt?.words ?? status)
              }
            />
          </span>
          <span>
            {joined(
              workflow,
              runId,
              dateTime(startedAt),
              status !== "running" && duration(activeMs),
              cost(spend),
              branch && `branch ${branch}`,
            )}
          </span>
          <Fold title="Input">
            <Verbatim>{JSON.stringify(input, null, 2)}</Verbatim>
          </Fold>
        </div>
        <FamilyLinks run={state.run} family={family} />
        {note && <p className="prose">Note: {note}</p>}
      </div>
      <RunActions run={state.run} tree={state.tree} />
    </div>
  );
}

/** Until a person picks a step, the page follows the work. */
function stepToFollow(steps: Step[]): Step | undefined {
  return steps.find(({ tone }) => tone === "running") ?? steps.findLast(({ tasks }) => tasks.length > 0);
}

function Steps({ state, route, as }: { state: RunState; route: Route; as: "graph" | "timeline" }): ReactNode {
  const { flow, rows } = useMemo(() => {
    const flow = flowOf(state.tree);
    return { flow, rows: stepsIn(flow) };
  }, [state]);
  const steps = rows.map(({ step }) => step);
  const selected = steps.find(({ id }) => id === route.step) ?? stepToFollow(steps);
  if (!selected) return <Empty>No task has started.</Empty>;
  const picking = { selected: selected.id, select: (step: string) => go({ ...route, tab: as, step }) };
  return (
    <div className="split">
      {as === "graph" ? <Graph flow={flow} {...picking} /> : <Timeline rows={rows} state={state} {...picking} />}
      <Inspector key={selected.id} step={selected} state={state} />
    </div>
  );
}

interface ViewsProps extends Shown {
  route: Route;
  offers: Setup["offers"];
  trellis: boolean;
  /** The run opens on its graph, and has its limits above every tab. */
  watched: boolean;
}

function Views({ state, family, doubt, route, offers, trellis, watched }: ViewsProps): ReactNode {
  const { run, tree, events } = state;
  const hasOthers = useMemo(() => otherCandidates(state).length > 0, [state]);
  const tabs = Object.entries({
    Review: <Review {...{ state, route, offers, doubt }} />,
    Compare: (hasOthers || family.length > 1 || route.tab === "compare") && <Compare {...{ state, route, family }} />,
    Graph: <Steps as="graph" state={state} route={route} />,
    Timeline: <Steps as="timeline" state={state} route={route} />,
    Generations: trellis && <Generations runId={run.runId} tree={tree} />,
    Checks: (trellis || tree.all.some(({ type }) => type === "check")) && <Checks tree={tree} />,
    Limits: !watched && <Strips state={state} trellis={trellis} />,
    Steering: run.questions.length + run.approvals.length > 0 && <RequestHistory run={run} />,
    Events: <EventLog events={events} />,
  }).filter(([, view]) => view);
  // Bookmarks from release 0.1 name the diff "changes", and a step without its tab.
  const asked = route.tab === "changes" ? "review" : (route.tab ?? (watched || route.step ? "graph" : "review"));
  const [open, view] = tabs.find(([name]) => name.toLowerCase() === asked) ?? tabs[0] ?? [];
  return (
    <div className="views">
      <nav aria-label="Views of the run">
        {tabs.map(([name]) => (
          <a
            key={name}
            href={reviewHref({ ...route, ...noPosition, change: undefined, tab: name.toLowerCase() })}
            aria-current={name === open ? "page" : undefined}
          >
            {name}
          </a>
        ))}
      </nav>
      <h2 className="unseen">{open}</h2>
      {view}
    </div>
  );
}

export function RunPage({ runId, route, setup }: { runId: string; route: ReviewRoute; setup: Setup }): ReactNode {
  const { state, link } = useLiveRun(runId);
  const family = useFamily(runId);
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
  const { run, tree } = state;
  const { workflow, offers } = setup;
  const trellis = workflow.view === "trellis" && (run.workflow === "trellis" || tree.top.some(isTrellisRoot));
  // The output of these is their outcome.
  const isBuiltIn = run.workflow === "solve" || run.workflow === "recheck";
  const watched = trellis && workflow.name !== "solve" && run.workflow !== "solve";
  return (
    <div className="run">
      {lost}
      <WithDoubt run={run}>
        {(doubt) => (
          <>
            <Heading state={state} family={family} doubt={doubt} />
            <TrialNotice run={run} doubt={doubt} />
            {/* The run's outcome is not that of a change which it left out. */}
            {!route.change && <Verdict state={state} trellis={trellis || isBuiltIn} />}
            {watched && <Strips state={state} trellis={trellis} />}
            <Views {...{ state, family, doubt, route, offers, trellis, watched }} />
          </>
        )}
      </WithDoubt>
    </div>
  );
}
