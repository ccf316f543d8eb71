// Why a run has stopped, and the actions that take it further. Those that deliver its change are in its review.

import type { TaskView } from "@espalier/trellis-runtime";
import { type Action, type Cause, commandFor } from "@espalier/trellis-runtime/projection";
import { type ReactNode, useState } from "react";
import { keep } from "../kept.js";
import type { RunState } from "../live-run.js";
import { stepWith } from "../model/flow.js";
import { dateTime } from "../model/format.js";
import { labelOf } from "../model/step.js";
import { forPage } from "../model/wording.js";
import { Fold, numbered, Verbatim } from "../parts.js";
import { hrefOf } from "../route.js";
import { Fork } from "./fork.js";
import { Paragraphs } from "./proof.js";
import { Resume } from "./resume.js";
import "../styles/steering.css";

/** Holds the id of a step whose link was followed, until the inspector has brought it into view. */
export const revealKey = "step to reveal";

function StepLink({ state, task }: { state: RunState; task: Pick<TaskView, "id" | "iteration"> }): ReactNode {
  const step = stepWith(state.tree, task);
  if (!step) return task.id;
  return (
    <a href={hrefOf({ run: state.run.runId, tab: "graph", step: step.id })} onClick={() => keep(revealKey, step.id)}>
      {labelOf(step)}
    </a>
  );
}

const localTime = (at: number): ReactNode => (
  <time dateTime={new Date(at).toISOString()}>{dateTime(at)}, your time</time>
);

const [mostLines, mostCharacters] = [10, 1200];

/** A long error, as with a stack, must not push the actions off the screen. */
function Told({ text }: { text: string }): ReactNode {
  const start = text.slice(0, mostCharacters).split("\n", mostLines).join("\n");
  const isCut = start.length < text.trimEnd().length;
  return (
    <>
      <p className="prose">{isCut ? `${start.trimEnd()}…` : text}</p>
      {isCut && (
        <Fold title="The whole message">
          <Verbatim>{text}</Verbatim>
        </Fold>
      )}
    </>
  );
}

/** All that follows a cause's title. `reasons` are those of the outcome with which the run ended. */
export function CauseText({
  state,
  cause,
  reasons = [],
}: {
  state: RunState;
  cause: Cause;
  reasons?: string[];
}): ReactNode {
  const { message, details, step, resetsAt, stoppedAt, inOutcome } = cause;
  const linked = step && stepWith(state.tree, step);
  const [main, further] = inOutcome && reasons.length > 0 ? [reasons, []] : [[message], reasons];
  return (
    <>
      {numbered([...main, ...details]).map(([key, text]) => (
        <Told key={key} text={forPage(text)} />
      ))}
      {resetsAt !== undefined && (
        <p>
          <strong>The quota resets on {localTime(resetsAt)}.</strong>
        </p>
      )}
      {stoppedAt !== undefined && <p>It was last heard from on {localTime(stoppedAt)}.</p>}
      {step && linked && linked.view.type !== "outcome" && (
        <p className="prose">
          See the step: <StepLink state={state} task={step} />
        </p>
      )}
      {further.length > 0 && (
        <Fold title="What the outcome says">
          <Paragraphs texts={further.map(forPage)} />
        </Fold>
      )}
    </>
  );
}

function Offer({ control, children }: { control?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <li>
      {control}
      <p className="sentence prose">{children}</p>
    </li>
  );
}

export function NextSteps({ state, actions }: { state: RunState; actions: Action[] }): ReactNode {
  const [open, setOpen] = useState<Action["type"]>();
  const { run } = state;
  const close = (): void => setOpen(undefined);
  const resumes = actions.filter((action) => action.type === "resume");
  const canGoOn = actions.some(({ type }) => type === "resume" || type === "answer" || type === "approve");
  const fork = actions.find((action) => action.type === "fork");
  const button = (action: Action, words: string): ReactNode => (
    <button
      type="button"
      className={action === actions[0] && !action.secondary ? "primary" : undefined}
      onClick={() => setOpen(action.type)}
    >
      {words}
    </button>
  );
  const offers = actions.map((action) => {
    const { type, reason } = action;
    if (action === resumes[0])
      return (
        <Offer key={type} control={button(action, "Resume…")}>
          {resumes.map((each) => each.reason).join(", or ")}.
        </Offer>
      );
    if (action === fork && !(fork.secondary && canGoOn))
      return (
        <Offer key={type} control={button(action, "Fork…")}>
          {reason}: <StepLink state={state} task={fork.at} />
        </Offer>
      );
    if (type === "new_run")
      return (
        <Offer key={type} control={<a href={hrefOf({})}>New run</a>}>
          {reason}.
        </Offer>
      );
    return (
      (type === "run_queue" || type === "run_worker") && (
        <Offer key={type}>
          To {reason}: <code>{commandFor(run.runId, action)}</code>
        </Offer>
      )
    );
  });
  if (!offers.some(Boolean)) return null;
  return (
    <>
      <ul aria-label="What can help" className="next-steps">
        {offers}
      </ul>
      {open === "resume" && resumes.length > 0 && <Resume run={run} offers={resumes} close={close} />}
      {open === "fork" && fork && <Fork state={state} at={fork.at} close={close} />}
    </>
  );
}
