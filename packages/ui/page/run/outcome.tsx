import type { Judgement, Settlement } from "@espalier/trellis-ir";
import {
  type Advice,
  adviceFor,
  branchNotes,
  count,
  type OutcomeStep,
  proofMeaning,
  type StoredOutcome,
  type Tone,
  unsavedNotes,
} from "@espalier/trellis-runtime/projection";
import { type ReactNode, useMemo } from "react";
import type { RunState } from "../live-run.js";
import { asText, joined, spaced } from "../model/format.js";
import { runTones } from "../model/step.js";
import { forPage } from "../model/wording.js";
import { Badge, Bullets, Fold, Mark, numbered, Section, Verbatim } from "../parts.js";
import { ActionResult } from "./action-result.js";
import { CheckResults } from "./checks.js";
import { Evidence, Paragraphs } from "./proof.js";
import { OpenRequests } from "./requests.js";
import { CauseText, NextSteps } from "./stop.js";

const judged: Record<Judgement["status"], Tone> = { passed: "good", failed: "bad", unknown: "doubtful" };

function figuresOf({ checks, files }: StoredOutcome): string {
  const passed = checks.filter((check) => check.passed).length;
  return joined(
    checks.length > 0 && `${passed} of ${count(checks.length, "check")} passed`,
    `${count(files.length, "file")} changed`,
  );
}

type Stop = Required<Advice> & { state: RunState };

/** `named` tells it from the run's other outcomes. The outcome that failed the run is given the `stop`. */
function FinalOutcome({ step, named, stop }: { step: OutcomeStep; named?: boolean; stop?: Stop }): ReactNode {
  const { tone, words, outcome, meta } = step;
  const { proof, reasons } = outcome;
  // Work that was cut short has no proof worth explaining.
  const meaning = (!stop || outcome.status === "unproven") && proofMeaning(outcome);
  return (
    <section aria-label={named ? `Outcome of ${step.id}` : "Final outcome"} className={`notice ${tone} stack tight`}>
      <div className="row">
        <Mark tone={tone} />
        <h2 className="sentence">{stop?.cause.title ?? spaced(words)}</h2>
        <small className={stop && "sentence"}>
          {joined(stop && spaced(words), named && meta.key, figuresOf(outcome))}
        </small>
      </div>
      {stop && <CauseText {...stop} reasons={reasons} />}
      {meaning && (
        <p className="prose">
          {proof && <strong>Proof: {proof.level}. </strong>}
          {meaning}
        </p>
      )}
      {!stop && <Paragraphs texts={reasons.map(forPage)} />}
      {stop && <NextSteps {...stop} />}
    </section>
  );
}

function Stopped(stop: Stop): ReactNode {
  const { state, cause, actions } = stop;
  // The form of the approval says it all.
  if (cause.code === "approval_needed" && !actions.some(({ type }) => type === "resume")) return null;
  const tone = cause.code === "queued" ? "waiting" : runTones[state.run.status];
  return (
    <section aria-label="Why the run stopped" className={`notice ${tone} stack tight`}>
      <div className="row">
        <Mark tone={tone} />
        <h2>{cause.title}</h2>
      </div>
      <CauseText {...stop} />
      <NextSteps {...stop} />
    </section>
  );
}

/** How the run stands, above everything else. A page without the Trellis view shows a proof, but no other outcome. */
export function Verdict({ state, trellis }: { state: RunState; trellis: boolean }): ReactNode {
  const { run, tree } = state;
  const { status, output, branchError, checkoutChanges = [] } = run;
  const { cause, actions } = useMemo(() => adviceFor(run, tree), [run, tree]);
  const stop = cause && { state, cause, actions };
  const outcomes = tree.outcomes.filter(({ outcome }) => trellis || outcome.proof);
  const [first, ...others] = outcomes;
  const explained = first !== undefined && first === tree.ending;
  const inOutcome = explained && cause?.code !== "queued";
  // An outcome says for itself what came of a notice.
  const notices = first ? [] : tree.all.flatMap((step) => (step.type === "check" && step.round?.notice) || []);
  const warnings = [
    ...run.warnings,
    ...branchNotes(run),
    ...unsavedNotes(state),
    ...(branchError ? [`The branch was not written. ${branchError}`] : []),
    ...(checkoutChanges.length > 0 ? [`Your checkout changed during the run: ${checkoutChanges.join(", ")}`] : []),
  ];
  return (
    <>
      {stop && !inOutcome && <Stopped {...stop} />}
      {first && <FinalOutcome step={first} stop={inOutcome ? stop : undefined} />}
      <OpenRequests state={state} actions={actions} />
      <ActionResult state={state} />
      {others.length > 0 && (
        <Fold title={count(others.length, "other outcome")}>
          {others.map((step) => (
            <FinalOutcome key={step.id} step={step} named />
          ))}
        </Fold>
      )}
      {notices.length > 0 && (
        <section aria-label="Notice from the checks" className="notice doubtful stack tight">
          <Paragraphs texts={notices.map(forPage)} />
        </section>
      )}
      {!(trellis && first) && !(explained && first.outcome.output === null) && status === "succeeded" && (
        <section aria-label="Output" className="notice good">
          <Fold title="Output" open={asText(output ?? null).length < 400}>
            <Verbatim>{asText(output ?? null)}</Verbatim>
          </Fold>
        </section>
      )}
      {warnings.length > 0 && (
        <div className="small warnings">
          <Fold title={<Badge tone="doubtful" words={`${count(warnings.length, "warning")}: ${warnings[0]}`} />}>
            <Paragraphs texts={warnings} />
          </Fold>
        </div>
      )}
    </>
  );
}

/** What an agent said of its work. */
export function Answer({ answer }: { answer: Omit<Settlement, "status" | "code"> }): ReactNode {
  const { summary, acceptance = [], findings, risks, artifacts, lessons, tried, needs, result } = answer;
  return (
    <>
      <p className="prose">{summary}</p>
      {acceptance.length > 0 && (
        <Section title="Criteria, in the agent's words">
          {acceptance.map(({ id, status, evidence }) => (
            <div key={id}>
              <Badge tone={judged[status]} words={`${id} ${status}`} />
              {numbered(evidence).map(([key, line]) => (
                <p key={key} className="prose muted">
                  {line}
                </p>
              ))}
            </div>
          ))}
        </Section>
      )}
      <Bullets title="Needs" items={needs ? [needs] : []} />
      <Bullets title="Tried" items={tried} />
      <Bullets title="Findings" items={findings} />
      <Bullets title="Risks" items={risks} />
      <Bullets title="Artifacts" items={artifacts} />
      <Bullets title="Lessons" items={lessons} />
      {result !== undefined && (
        <Section title="Result">
          <Verbatim>{asText(result)}</Verbatim>
        </Section>
      )}
    </>
  );
}

export function OutcomeDetails({ outcome }: { outcome: StoredOutcome }): ReactNode {
  return (
    <>
      <Answer answer={outcome} />
      {outcome.checks.length > 0 && (
        <Section title="Checks">
          <CheckResults checks={outcome.checks} />
        </Section>
      )}
      <Evidence testChanges={outcome.testChanges} />
    </>
  );
}
