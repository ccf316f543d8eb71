import type { Judgement, NodeOutcome } from "@espalier/trellis-ir";
import type { TrellisOutcome } from "@espalier/trellis-runtime";
import { finalOutcomeOf } from "@espalier/trellis-runtime/projection";
import type { ReactNode } from "react";
import type { RunState } from "../live-run.js";
import { asText, counted, joined, spaced } from "../model/format.js";
import { outcomeStatus, runTones, type Tone } from "../model/step.js";
import { Badge, Bullets, Fold, Mark, numbered, Section, Verbatim } from "../parts.js";
import { CheckResults } from "./checks.js";

const judged: Record<Judgement["status"], Tone> = { passed: "good", failed: "bad", unknown: "doubtful" };

function proofWords({ restsOn, checks, files, testChanges }: TrellisOutcome): string {
  const passed = checks.filter((check) => check.passed).length;
  return joined(
    restsOn === "agents_word"
      ? "No check was given, so it rests on the agents' word"
      : `${passed} of ${counted(checks.length, "check")} passed`,
    `${counted(files.length, "file")} changed`,
    testChanges.length > 0 && `${counted(testChanges.length, "test file")} changed`,
  );
}

function FinalOutcome({ outcome }: { outcome: TrellisOutcome }): ReactNode {
  const { tone, words } = outcomeStatus(outcome);
  return (
    <section aria-label="Final outcome" className={`notice ${tone} stack tight`}>
      <div className="row">
        <Mark tone={tone} />
        <h2 className="sentence">{words}</h2>
        <small>{proofWords(outcome)}</small>
      </div>
      {!outcome.code && <p className="prose brief">{outcome.summary}</p>}
      {numbered(outcome.reasons).map(([key, reason]) => (
        <p key={key} className="prose">
          {reason}
        </p>
      ))}
    </section>
  );
}

/** How the run stands, above everything else. */
export function Verdict({ state: { run, tasks }, trellis }: { state: RunState; trellis: boolean }): ReactNode {
  const { status, error, output, branchError, checkoutChanges = [] } = run;
  const last = tasks.findLast((task) => task.status !== "discarded" && task.descriptor.meta.trellis?.phase === "final");
  const judgedLast = trellis && last ? finalOutcomeOf(last) : undefined;
  // A resume can overtake an outcome, as when a blocked run is answered.
  const outcome = status === "succeeded" || error?.code === judgedLast?.status ? judgedLast : undefined;
  const warnings = [
    ...run.warnings,
    ...(branchError ? [`The branch was not written. ${branchError}`] : []),
    ...(checkoutChanges.length > 0 ? [`Your checkout changed during the run: ${checkoutChanges.join(", ")}`] : []),
  ];
  return (
    <>
      {outcome && <FinalOutcome outcome={outcome} />}
      {!outcome && error && error.code !== "approval_needed" && (
        <section aria-label="Why the run stopped" className={`notice ${runTones[status]} stack tight`}>
          <h2 className="sentence">{joined(spaced(error.code), error.task)}</h2>
          <p className="prose">{error.message}</p>
        </section>
      )}
      {!outcome && status === "succeeded" && (
        <section aria-label="Output" className="notice good">
          <Fold title="Output" open={asText(output ?? null).length < 400}>
            <Verbatim>{asText(output ?? null)}</Verbatim>
          </Fold>
        </section>
      )}
      {warnings.length > 0 && (
        <div className="small warnings">
          <Fold title={<Badge tone="doubtful" words={`${counted(warnings.length, "warning")}: ${warnings[0]}`} />}>
            {numbered(warnings).map(([key, warning]) => (
              <p key={key} className="prose">
                {warning}
              </p>
            ))}
          </Fold>
        </div>
      )}
    </>
  );
}

function Proof({ outcome: { checks, testChanges } }: { outcome: TrellisOutcome }): ReactNode {
  const approval = (by: string | undefined): string =>
    by === undefined ? "not reviewed" : by === "caller" ? "allowed by you" : `passed by the review ${by}`;
  return (
    <>
      {checks.length > 0 && (
        <Section title="Checks">
          <CheckResults checks={checks} />
        </Section>
      )}
      <Bullets
        title="Tests and check scripts changed"
        items={testChanges.map(({ path, status, approvedBy }) => joined(path, status, approval(approvedBy)))}
      />
    </>
  );
}

export function Settlement({ outcome }: { outcome: NodeOutcome | TrellisOutcome }): ReactNode {
  const { summary, acceptance = [], findings, risks, artifacts, lessons, tried, needs, result } = outcome;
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
      {"restsOn" in outcome && <Proof outcome={outcome} />}
    </>
  );
}
