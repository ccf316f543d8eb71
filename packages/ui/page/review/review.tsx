import {
  adviceFor,
  briefSpend,
  duration,
  recordedProofOf,
  requestWordsOf,
  summarizeReview,
  timeOf,
} from "@espalier/trellis-runtime/projection";
import { type ReactNode, useMemo, useState } from "react";
import type { Setup, TrialStanding } from "../../src/wire.js";
import { useKept } from "../kept.js";
import { type RunState, useNow } from "../live-run.js";
import { flowOf } from "../model/flow.js";
import { joined, startOf } from "../model/format.js";
import { stepsIn } from "../model/step.js";
import { forPage } from "../model/wording.js";
import { Badge, Bullets, Empty, Fold, Mark, numbered } from "../parts.js";
import { currentRoute, go } from "../route.js";
import { type Reading, WithPatch } from "../run/changes.js";
import { Evidence } from "../run/proof.js";
import { type Position, type ReviewRoute, reviewHref } from "./address.js";
import { type Candidate, candidateOf, otherCandidates } from "./candidate.js";
import { CommentsContext, useComments } from "./comments.js";
import { sideOf } from "./compare.js";
import { Delivered, DeliveryButtons, deliveriesIn, type Result } from "./delivery.js";
import type { Layout } from "./diff-files.js";
import { DiffView, Findings } from "./diff-view.js";
import { placeFinding } from "./findings.js";
import { ProofTable, ReviewVerdict } from "./proof-table.js";
import "./review.css";

const mostSteps = 8;
const longText = 1200;

function Words({ title, text }: { title: string; text: string }): ReactNode {
  const [whole, setWhole] = useState(false);
  return (
    <section aria-label={title} className="stack tight">
      <h3>{title}</h3>
      <p className="prose">{whole ? text : startOf(text, longText)}</p>
      {text.length > longText && (
        <button type="button" className="read-on" onClick={() => setWhole(!whole)}>
          {whole ? "Show less" : "Show all of it"}
        </button>
      )}
    </section>
  );
}

function Now({ state: { run, tree } }: { state: RunState }): ReactNode {
  const now = useNow(true);
  const steps = useMemo(() => stepsIn(flowOf(tree)).map(({ step }) => step), [tree]);
  const working = steps.filter(({ tone }) => tone === "running");
  const idle = steps.length === 0 ? "It is preparing the run's files." : "It is between two steps.";
  return (
    <section aria-label="Now" className="notice running stack tight">
      <div className="row">
        <h3>Now</h3>
        <small>{briefSpend(run.spend)}</small>
      </div>
      {working.length === 0 && <p>{idle}</p>}
      {working.slice(0, mostSteps).map(({ id, name, kind, words, tasks }) => {
        const attempt = tasks.at(-1)?.attempts.at(-1);
        return (
          <p key={id} className="doing">
            <Mark tone="running" />
            <a href={reviewHref({ run: run.runId, tab: "graph", step: id })}>{name}</a>
            <span className="clip">{joined(kind.replace(`${name} · `, ""), words)}</span>
            {attempt && <small>{duration(timeOf(attempt, now))}</small>}
          </p>
        );
      })}
      {working.length > mostSteps && <small>and {working.length - mostSteps} more</small>}
    </section>
  );
}

function OtherChanges({ state, shown }: { state: RunState; shown: Candidate }): ReactNode {
  const others = useMemo(() => otherCandidates(state), [state]).filter(({ change }) => change !== shown.change);
  if (others.length === 0) return null;
  const { runId: run, workflow } = state.run;
  const title = workflow === "solve" ? "Rivals and other attempts" : "Saved but not merged";
  return (
    <section aria-label={title} className="stack tight">
      <h3>{title}</h3>
      <ul className="stack tight">
        {others.map((other) => (
          <li key={other.change} className="row">
            <a href={reviewHref({ run, tab: "review", change: other.change })}>{other.name}</a>
            <Badge {...other.standing} />
            <a
              className="small"
              aria-label={`Compare with ${other.name}`}
              href={reviewHref({ run, tab: "compare", left: sideOf(shown), compare: sideOf(other) })}
            >
              Compare
            </a>
          </li>
        ))}
      </ul>
    </section>
  );
}

/** `children` are the reviewer's findings. */
function Overview({
  state,
  candidate,
  children,
}: {
  state: RunState;
  candidate: Candidate;
  children: ReactNode;
}): ReactNode {
  const { run, tree } = state;
  const { request, feedback } = requestWordsOf(run);
  // A workflow with no prompt in its input may still have given its proof one.
  const asked =
    request === run.workflow
      ? recordedProofOf(tree.all.findLast((step) => step.type === "verdict")?.task)?.request
      : request;
  const { change, proof, outcome, summary, baseline, checks } = candidate;
  const ownFindings = outcome?.findings?.filter((finding) => !proof?.review?.findings.includes(finding));
  // A run that stopped before it had a change has nothing to prove.
  const hasSubject = candidate.range !== undefined || run.status === "running" || run.status === "succeeded";
  return (
    <div className="overview">
      <div className="stack loose">
        {asked && <Words title="Request" text={asked} />}
        {numbered(feedback).map(([at, text]) => (
          <Words key={at} title={feedback.length > 1 ? `Feedback ${at + 1}` : "Feedback"} text={text} />
        ))}
        {proof?.review && <ReviewVerdict review={proof.review}>{children}</ReviewVerdict>}
        {summary && summary !== proof?.review?.summary && <Words title="What the agent says it did" text={summary} />}
        <Bullets title="What the agent found" items={ownFindings} />
        <Bullets title="Risks that the agent names" items={outcome?.risks} />
        <OtherChanges state={state} shown={candidate} />
      </div>
      {hasSubject && (proof || baseline.length + checks.length > 0) && (
        <section aria-label="Proof" className="stack">
          <div className="row">
            <h3>Proof</h3>
            {proof ? (
              <Badge {...candidate.standing} />
            ) : (
              <small>
                {run.status === "running"
                  ? "These checks have run so far."
                  : "These checks ran. No level of proof is recorded."}
              </small>
            )}
          </div>
          {change && <Bullets title="Why it does not hold" items={proof?.reasons.map(forPage)} />}
          <ProofTable candidate={candidate} />
          {!change &&
            tree.outcomes.slice(1).map(({ id, meta, outcome: other }) => (
              <Fold key={id} title={`The proof of ${meta.key}`}>
                <Evidence {...other} />
              </Fold>
            ))}
        </section>
      )}
    </div>
  );
}

/** The address decides. Without one there, it is the layout that the person chose last. */
function useLayout(view: string | undefined): [Layout, (layout: Layout) => void] {
  const [usual, setUsual] = useKept<Layout>("diff-layout", "unified", "browser");
  const layout = view === "split" || view === "unified" ? view : usual;
  function choose(chosen: Layout): void {
    // The entry that is left must keep its layout for the way back.
    history.replaceState(history.state, "", reviewHref({ ...currentRoute(), view: layout }));
    go({ ...currentRoute(), view: chosen });
    setUsual(chosen);
  }
  return [layout, choose];
}

function LayoutChoice({ layout, choose }: { layout: Layout; choose(layout: Layout): void }): ReactNode {
  return (
    <fieldset className="layouts" aria-label="Layout of the diff">
      {(["unified", "split"] as const).map((one) => (
        <button key={one} type="button" aria-pressed={one === layout} onClick={() => choose(one)}>
          {one === "split" ? "Split" : "Unified"}
        </button>
      ))}
    </fieldset>
  );
}

const toResult = (run: string): ReactNode => <a href={reviewHref({ run, tab: "review" })}>Go to the run's result</a>;

interface ReviewProps extends TrialStanding {
  state: RunState;
  route: ReviewRoute;
  offers: Setup["offers"];
}

interface Subject extends ReviewProps {
  candidate: Candidate;
  reading: Reading;
  result?: Result;
  show(result: Result | undefined): void;
}

function ReviewOf({ state, route, offers, doubt, candidate, reading, result, show }: Subject): ReactNode {
  const { run, tree } = state;
  const { runId, status } = run;
  const advised = useMemo(() => adviceFor(run, tree, { trialPassed: !doubt }).actions, [run, tree, doubt]);
  const [layout, setLayout] = useLayout(route.view);
  const comments = useComments(runId);
  // The journal does not tell of a prune, after which only a discard has anything left to work on.
  const possible = advised.filter(({ type }) => !reading.patch?.pruned || type === "discard");
  const deliveries = candidate.change ? [] : deliveriesIn(possible, offers);
  const mayGoOn = advised.some(({ type, secondary }) => !secondary && ["answer", "approve", "resume"].includes(type));
  const review = candidate.proof?.review;
  const findings = useMemo(
    () => (review ? summarizeReview(review).findings.map((text) => placeFinding(text, reading.files)) : []),
    [review, reading.files],
  );
  const linkTo = (position: Position): string =>
    reviewHref({ run: runId, tab: "review", change: candidate.change, view: route.view, ...position });
  return (
    <CommentsContext value={deliveries.some(({ type }) => type === "revise") ? comments : undefined}>
      <div className="review-bar">
        {candidate.range && !reading.patch?.gone && <LayoutChoice layout={layout} choose={setLayout} />}
        <span className="grow" />
        <DeliveryButtons run={run} deliveries={deliveries} quiet={mayGoOn} show={show} />
      </div>
      <div className="review stack loose padded">
        <Delivered run={run} result={result} />
        {candidate.change && (
          <p className="notice doubtful">
            This is the change of <strong>{candidate.name}</strong>, which is not in the run's result. {toResult(runId)}
            , or <a href={reviewHref({ run: runId, tab: "compare", compare: sideOf(candidate) })}>compare the two</a>.
          </p>
        )}
        {status === "running" && !run.queued && <Now state={state} />}
        <Overview state={state} candidate={candidate}>
          <Findings findings={findings} linkTo={linkTo} />
        </Overview>
        {candidate.range ? (
          <DiffView {...{ candidate, tree, reading, findings, layout, linkTo }} />
        ) : (
          <Empty>{status === "running" ? "No change has been merged yet." : "No change has been merged."}</Empty>
        )}
      </div>
    </CommentsContext>
  );
}

export function Review(props: ReviewProps): ReactNode {
  const { state, route } = props;
  const { runId, status, head, discarded } = state.run;
  const candidate = useMemo(() => candidateOf(state, route.change), [state, route.change]);
  /** A result is about the run as it stood, and goes when a resume moves that on. */
  const [shown, setShown] = useState<{ result?: Result; standing: string }>();
  const standing = `${status} ${head}`;
  if (!candidate) return <Empty>This run has no such change. {toResult(runId)}.</Empty>;
  return (
    <WithPatch key={String(discarded)} runId={runId} range={candidate.range}>
      {(reading) => (
        <ReviewOf
          {...{ ...props, candidate, reading }}
          result={shown?.standing === standing ? shown.result : undefined}
          show={(result) => setShown({ result, standing })}
        />
      )}
    </WithPatch>
  );
}
