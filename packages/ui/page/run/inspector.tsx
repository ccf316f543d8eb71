import type { TaskView } from "@espalier/trellis-runtime";
import {
  briefSpend,
  duration,
  keyOf,
  resultRange,
  type StepView,
  spendOf,
  timeOf,
} from "@espalier/trellis-runtime/projection";
import { type ReactNode, useEffect, useRef } from "react";
import { useKept } from "../kept.js";
import type { RunState } from "../live-run.js";
import { asText, joined, timeOfDay } from "../model/format.js";
import { callsOf, type Step } from "../model/step.js";
import { forPage } from "../model/wording.js";
import { Badge, Empty, Fold, numbered, Section, Verbatim } from "../parts.js";
import { go, useRoute } from "../route.js";
import { Change } from "./changes.js";
import { Round } from "./checks.js";
import { ForkHere } from "./fork.js";
import { Diagnostics, TurnReading } from "./generations.js";
import { Memories } from "./memories.js";
import { Answer, OutcomeDetails } from "./outcome.js";
import { Assignment } from "./program.js";
import { Evidence, Paragraphs } from "./proof.js";
import { revealKey } from "./stop.js";

interface Subject {
  step: Step;
  state: RunState;
}

const callName = ({ descriptor }: TaskView): string => (descriptor.meta.trellis?.correction ? "Correction" : "Call");

/** It is part of the record, and so is not announced as an alert. */
function RecordedError({ message }: { message?: string }): ReactNode {
  return message && <p className="notice bad prose">{message}</p>;
}

function Attempts({ step }: { step: Step }): ReactNode {
  return callsOf(step).flatMap((task) =>
    numbered(task.attempts).map(([key, { attempt, agent, startedAt, endedAt, suspendedMs, error }]) => (
      <small key={`${task.id} ${key}`} className="prose">
        {joined(
          `${callName(task)}, attempt ${attempt}`,
          agent,
          timeOfDay(startedAt),
          endedAt !== undefined && duration(timeOf({ attempt, startedAt, endedAt, suspendedMs })),
          error?.message,
        )}
      </small>
    )),
  );
}

/** What came of a step. */
function Result({ view }: { view: StepView }): ReactNode {
  switch (view.type) {
    case "plain":
      return (
        view.task.status === "succeeded" && (
          <Section title="Output">
            <Verbatim>{asText(view.task.output)}</Verbatim>
          </Section>
        )
      );
    case "node":
      return (
        <>
          {view.settlement && <Answer answer={view.settlement} />}
          {numbered(view.rejections).map(([key, reading]) => (
            <Diagnostics key={key} reading={reading} />
          ))}
        </>
      );
    case "turn":
      return <TurnReading turn={view} />;
    case "check":
      return view.round && <Round round={view.round} open />;
    case "review":
      return view.answer && <Answer answer={view.answer} />;
    case "verdict":
      return (
        <>
          <Paragraphs texts={view.proof?.reasons.map(forPage) ?? []} />
          <Evidence proof={view.proof} />
        </>
      );
    case "outcome":
      return <OutcomeDetails outcome={view.outcome} />;
  }
}

function Summary({ step }: Subject): ReactNode {
  const { tasks, assignment, view } = step;
  const last = tasks.at(-1);
  return (
    <>
      <RecordedError message={last?.error && forPage(last.error.message)} />
      <Result view={view} />
      {assignment && (
        <Section title="Assignment">
          <Assignment node={assignment} />
        </Section>
      )}
      {callsOf(step).length > 0 && (
        <Section title="Attempts">
          <Attempts step={step} />
        </Section>
      )}
      {last && (
        <Fold title="Its tasks, as recorded">
          <Verbatim>
            {asText(tasks.map(({ descriptor, status, output }) => ({ ...descriptor, status, output })))}
          </Verbatim>
        </Fold>
      )}
    </>
  );
}

function Prompts({ step }: Subject): ReactNode {
  return callsOf(step).flatMap((task) =>
    numbered(task.attempts)
      .filter(([index, { prompt }]) => prompt !== undefined && prompt !== task.attempts[index - 1]?.prompt)
      .map(([key, { attempt, prompt = "" }]) => (
        <Section key={`${task.id} ${key}`} title={`${callName(task)}, attempt ${attempt}`}>
          <Verbatim>{prompt}</Verbatim>
        </Section>
      )),
  );
}

function Replies({ step }: Subject): ReactNode {
  return callsOf(step).map((task) => {
    const reply = task.output ?? task.error?.raw;
    return (
      <Section key={task.id} title={callName(task)}>
        {reply === undefined ? <small>There is no reply.</small> : <Verbatim>{asText(reply)}</Verbatim>}
      </Section>
    );
  });
}

function Tools({ step, state }: Subject): ReactNode {
  const keys = new Set(step.tasks.map(keyOf));
  const activity = state.events.flatMap((event) =>
    event.type === "task.progress" && keys.has(keyOf(event)) ? `${timeOfDay(event.at)}  ${event.text}` : [],
  );
  const effects = step.tasks.flatMap((task) => task.effects ?? []);
  if (activity.length + effects.length === 0) return <Empty>No tool call was recorded.</Empty>;
  return (
    <>
      {numbered(effects).map(([key, { tool, input, output, error }]) => (
        <Section key={key} title={tool}>
          <Verbatim>{asText(input ?? null)}</Verbatim>
          <RecordedError message={error} />
          {output !== undefined ? (
            <Verbatim>{asText(output)}</Verbatim>
          ) : (
            !error && <small>No result is recorded.</small>
          )}
        </Section>
      ))}
      {activity.length > 0 && (
        <Section title="As the agent reported">
          <Verbatim>{activity.join("\n")}</Verbatim>
        </Section>
      )}
    </>
  );
}

function StepDiff({ step: { tasks, view }, state: { run } }: Subject): ReactNode {
  const settled = view.type === "node" ? view.settlement?.change : undefined;
  const change = settled ?? tasks.flatMap((task) => task.attempts).findLast((attempt) => attempt.change)?.change;
  const result = view.type === "outcome" && resultRange(run);
  if (result) return <Change runId={run.runId} {...result} />;
  if (!change) return <Empty>No change was measured.</Empty>;
  return (
    <>
      {settled && <small>{settled.merged ? "Measured and merged." : "Measured and saved, but not merged."}</small>}
      <Change runId={run.runId} from={change.base} to={change.commit} />
    </>
  );
}

const panes = { Summary, Prompt: Prompts, Reply: Replies, Tools, Diff: StepDiff, Memory: Memories };
type PaneName = keyof typeof panes;

export function Inspector(subject: Subject): ReactNode {
  const { step, state } = subject;
  const route = useRoute();
  const element = useRef<HTMLElement>(null);
  const [toReveal, setToReveal] = useKept(revealKey, "");
  useEffect(() => {
    if (toReveal !== step.id) return;
    element.current?.focus({ preventScroll: true });
    element.current?.scrollIntoView({ block: "nearest" });
    setToReveal(undefined);
  }, [toReveal, step.id, setToReveal]);
  const [first] = step.tasks;
  const names: PaneName[] =
    callsOf(step).length > 0 ? (Object.keys(panes) as PaneName[]) : ["Summary", "Diff", "Memory"];
  const open = names.find((name) => name.toLowerCase() === route.pane) ?? "Summary";
  const Pane = panes[open];
  // The inspector follows the work only until a person uses it.
  const stay = (pane = route.pane): void => go({ ...route, step: step.id, pane });
  return (
    <section ref={element} tabIndex={-1} className="inspector" aria-label="Selected step">
      <div className="stack tight top">
        <div className="row">
          <h3 className="grow clip">{step.name}</h3>
          {first && <ForkHere state={state} at={first} opened={() => stay()} />}
        </div>
        <div className="row">
          <Badge tone={step.tone} words={step.words} />
          <small>{joined(step.kind, briefSpend(spendOf(step.tasks)))}</small>
        </div>
      </div>
      <div className="panes">
        {names.map((name) => (
          <button key={name} type="button" aria-pressed={name === open} onClick={() => stay(name.toLowerCase())}>
            {name}
          </button>
        ))}
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div key={open} className="stack loose pane" tabIndex={0}>
        <Pane {...subject} />
      </div>
    </section>
  );
}
