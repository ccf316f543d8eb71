import type { Node } from "@espalier/trellis-ir";

export interface Question {
  /** Such as `q1`. */
  question: string;
  text: string;
  /** What the asker does meanwhile. A blocked root's question has none. */
  fallback?: string;
  /** The id of the node that asked. */
  node: string;
  /** The id of its Trellis. */
  trellis: string;
  /** Authors ask the person, and workers their author. */
  to: "person" | "author";
  answer?: string;
}

export interface Decision {
  approved: boolean;
  reason?: string;
}

export interface Approval {
  /** Such as `a1`. */
  approval: string;
  message: string;
  /** Of a plan. */
  program?: Node;
  decision?: Decision;
}

/** What a person can tell a run from another process. */
export type Message =
  | { type: "question.answered"; question: string; answer: string }
  | ({ type: "approval.decided"; approval: string } & Decision);

/** `asker` and `task` are keys with their iterations. `source` tells a request from all others, so a replay makes it once. */
export type SteeringEvent =
  | ({ type: "question.asked"; asker: string; source: string } & Omit<Question, "answer">)
  | ({ type: "approval.requested"; task: string; source: string } & Omit<Approval, "decision">)
  | Message;

export const subjectOf = (message: Message): string => ("question" in message ? message.question : message.approval);

/** A run's questions and approvals, folded from its events. */
export class Steering {
  readonly questions: (Question & { asker: string; source: string })[] = [];
  readonly approvals: (Approval & { task: string; source: string })[] = [];

  apply(event: SteeringEvent): void {
    if (event.type === "question.asked") {
      const { question, text, fallback, node, trellis, to, asker, source } = event;
      this.questions.push({ question, text, fallback, node, trellis, to, asker, source });
    } else if (event.type === "approval.requested") {
      const { approval, message, program, task, source } = event;
      const outdated = this.approvals.findIndex((known) => known.task === task && !known.decision);
      if (outdated !== -1) this.approvals.splice(outdated, 1);
      this.approvals.push({ approval, message, program, task, source });
    } else if (event.type === "question.answered") {
      Object.assign(this.questions.find(({ question }) => question === event.question) ?? {}, { answer: event.answer });
    } else {
      const decision = { approved: event.approved, reason: event.reason };
      Object.assign(this.approvals.find(({ approval }) => approval === event.approval) ?? {}, { decision });
    }
  }
}

export function isSteering<Event extends { type: string }>(event: Event): event is Extract<Event, SteeringEvent> {
  return event.type.startsWith("question.") || event.type.startsWith("approval.");
}
