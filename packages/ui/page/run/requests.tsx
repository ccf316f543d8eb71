import type { RunView } from "@espalier/trellis-runtime";
import { openApprovals, openQuestions } from "@espalier/trellis-runtime/projection";
import type { ReactNode } from "react";
import { type Action, post, runPath, useAction } from "../api.js";
import { Badge, Field, Fold, Form, Problem } from "../parts.js";
import { Program } from "./program.js";

type Question = RunView["questions"][number];
type Approval = RunView["approvals"][number];

function Answering({ runId, asked, action }: { runId: string; asked: Question; action: Action }): ReactNode {
  const { question, node, text, fallback } = asked;
  const submit = (form: FormData): Promise<unknown> =>
    post(runPath(runId, "answer"), { question, answer: form.get("answer") });
  return (
    <Form action={action} submit={submit} className="notice doubtful stack tight">
      <h2>
        {node} {fallback === undefined ? "is blocked, and needs" : "asks"}
      </h2>
      <p className="prose">{text}</p>
      <p className="muted prose">
        {fallback === undefined ? "The run goes on with your answer." : `Without an answer: ${fallback}`}
      </p>
      <div className="row replying">
        <Field label="Your answer">
          <textarea name="answer" rows={1} required />
        </Field>
        <button type="submit" className="primary">
          Answer
        </button>
      </div>
    </Form>
  );
}

function Deciding({ runId, asked, action }: { runId: string; asked: Approval; action: Action }): ReactNode {
  const { approval, message, program } = asked;
  const submit = (form: FormData): Promise<unknown> =>
    post(runPath(runId, "decide"), {
      approval,
      approved: form.has("approve"),
      reason: String(form.get("reason")).trim() || undefined,
    });
  return (
    <Form action={action} submit={submit} className="notice doubtful stack tight">
      <h2>{program ? "This plan waits for your approval" : "The run waits for your approval"}</h2>
      <p className="prose">{message}</p>
      {program && <Program node={program} />}
      <div className="row replying">
        <Field label="Reason, if you reject it">
          <textarea name="reason" rows={1} required />
        </Field>
        <button type="submit">Reject</button>
        <button type="submit" name="approve" className="primary" formNoValidate>
          Approve
        </button>
      </div>
    </Form>
  );
}

/** One action serves all the forms, so that its failure still shows once the form that caused it has gone. */
export function OpenRequests({ run }: { run: RunView }): ReactNode {
  const { runId, status } = run;
  const action = useAction();
  if (status === "succeeded") return null;
  return (
    <>
      {openApprovals(run).map((asked) => (
        <Deciding key={asked.approval} runId={runId} asked={asked} action={action} />
      ))}
      {openQuestions(run).map((asked) => (
        <Answering key={asked.question} runId={runId} asked={asked} action={action} />
      ))}
      <Problem>{action.error}</Problem>
    </>
  );
}

export function RequestHistory({ run }: { run: RunView }): ReactNode {
  return (
    <ul className="stack padded">
      {run.approvals.map(({ approval, message, program, decision }) => (
        <li key={approval} className="panel stack tight">
          <div className="row">
            <strong className="grow">Approval {approval}</strong>
            {decision ? (
              <Badge tone={decision.approved ? "good" : "bad"} words={decision.approved ? "approved" : "rejected"} />
            ) : (
              <Badge tone="waiting" words="undecided" />
            )}
          </div>
          <p className="prose">{message}</p>
          {decision?.reason && <p className="prose">Reason: {decision.reason}</p>}
          {program && (
            <Fold title="The plan">
              <Program node={program} />
            </Fold>
          )}
        </li>
      ))}
      {run.questions.map(({ question, node, to, text, fallback, answer }) => (
        <li key={question} className="panel stack tight">
          <div className="row">
            <strong className="grow">
              {node} asked {to === "person" ? "you" : "its author"}
            </strong>
            {to === "person" && (
              <Badge
                tone={answer === undefined ? "waiting" : "good"}
                words={answer === undefined ? "unanswered" : "answered"}
              />
            )}
          </div>
          <p className="prose">{text}</p>
          {fallback !== undefined && <p className="prose muted">Fallback: {fallback}</p>}
          {answer !== undefined && <p className="prose">Answer: {answer}</p>}
        </li>
      ))}
    </ul>
  );
}
