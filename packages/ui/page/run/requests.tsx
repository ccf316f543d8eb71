import type { RunView } from "@espalier/trellis-runtime";
import type { Action, AnswerAction, ApproveAction } from "@espalier/trellis-runtime/projection";
import type { ReactNode } from "react";
import type { Steered } from "../../src/steering-wire.js";
import { post, runPath, useAction } from "../api.js";
import type { RunState } from "../live-run.js";
import { budgetIn } from "../model/launch-input.js";
import { Badge, Field, Fold, Form } from "../parts.js";
import { announce } from "./action-result.js";
import { Program } from "./program.js";
import { RaisedBudget } from "./resume.js";

interface RequestFormProps {
  state: RunState;
  /** The id of the question or the approval. */
  subject: string;
  route: "answer" | "decide";
  read(form: FormData): { body: object; done: string };
  children: ReactNode;
}

/** Its result is shown outside it, since the form goes once the request is settled, here or elsewhere. */
function RequestForm({ state: { run, events }, subject, route, read, children }: RequestFormProps): ReactNode {
  const { runId } = run;
  async function submit(form: FormData): Promise<void> {
    const { body, done } = read(form);
    try {
      announce({
        runId,
        words: done,
        ...(await post<Steered>(runPath(runId, route), { ...body, budget: budgetIn(form) })),
      });
    } catch (error) {
      announce({ runId, seq: events.length, resumed: false, problem: (error as Error).message });
      throw error;
    }
  }
  return (
    <Form
      action={useAction()}
      submit={submit}
      keep={`request:${runId}:${subject}`}
      className="notice doubtful stack tight request"
    >
      {children}
    </Form>
  );
}

function Answering({ state, offer }: { state: RunState; offer: AnswerAction }): ReactNode {
  const { question, resumes, budget } = offer;
  const { node, text, fallback } = state.run.questions.find((asked) => asked.question === question) ?? {};
  const read = (form: FormData) => ({
    body: { question, answer: form.get("answer") },
    done: "Your answer is recorded.",
  });
  return (
    <RequestForm state={state} subject={question} route="answer" read={read}>
      <h2>
        {node} {fallback === undefined ? "is blocked, and needs" : "asks"}
      </h2>
      <p className="prose">{text}</p>
      <p className="muted prose">
        {resumes
          ? "The run goes on with your answer."
          : fallback === undefined
            ? "It reads your answer on its next turn."
            : `Without an answer: ${fallback}`}
      </p>
      {budget && <RaisedBudget run={state.run} funding={offer} />}
      <div className="row replying">
        <Field label="Your answer">
          <textarea name="answer" rows={1} aria-required />
        </Field>
        <button type="submit" className="primary">
          Answer
        </button>
      </div>
    </RequestForm>
  );
}

function Deciding({ state, offer }: { state: RunState; offer: ApproveAction }): ReactNode {
  const { approval, resumes, budget } = offer;
  const { status, approvals } = state.run;
  const { message, program } = approvals.find((asked) => asked.approval === approval) ?? {};
  function read(form: FormData) {
    const approved = form.has("approve");
    const body = { approval, approved, reason: String(form.get("reason")).trim() || undefined };
    return { body, done: `Your ${approved ? "approval" : "rejection"} is recorded.` };
  }
  return (
    <RequestForm state={state} subject={approval} route="decide" read={read}>
      <h2>{program ? "This plan waits for your approval" : "The run waits for your approval"}</h2>
      <p className="prose">{message}</p>
      {program && <Program node={program} />}
      {resumes && status !== "paused" && <p className="muted">The run has stopped. Your decision resumes it.</p>}
      {budget && <RaisedBudget run={state.run} funding={offer} />}
      <div className="row replying">
        <Field label="Reason, if you reject it">
          <textarea name="reason" rows={1} />
        </Field>
        <button type="submit">Reject</button>
        <button type="submit" name="approve" className="primary">
          Approve
        </button>
      </div>
    </RequestForm>
  );
}

/** A form for each question and approval that somebody would still act on. */
export function OpenRequests({ state, actions }: { state: RunState; actions: Action[] }): ReactNode {
  return actions.map((offer) => {
    if (offer.type === "answer") return <Answering key={offer.question} state={state} offer={offer} />;
    return offer.type === "approve" && <Deciding key={offer.approval} state={state} offer={offer} />;
  });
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
