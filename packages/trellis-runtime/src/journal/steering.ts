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
  /** For a blocked root's question: the root has since had an answer to another one, and can go on with that. */
  overtaken?: true;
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
  | ({ type: "question.asked"; asker: string; source: string } & Omit<Question, "answer" | "overtaken">)
  | ({ type: "approval.requested"; task: string; source: string } & Omit<Approval, "decision">)
  | Message;

export const subjectOf = (message: Message): string => ("question" in message ? message.question : message.approval);

/** `repeats` names the open question that this one only asks again. The two share their answer. */
export type Asked = Question & { asker: string; source: string; repeats?: string };

const wordsOf = (text: string): string =>
  text
    .toLowerCase()
    .replace(/\s+/g, " ")
    .replace(/^ |[ .?!]+$/g, "");

/** A run's questions and approvals, folded from its events. */
export class Steering {
  readonly questions: Asked[] = [];
  readonly approvals: (Approval & { task: string; source: string })[] = [];

  apply(event: SteeringEvent): void {
    if (event.type === "question.asked") {
      const { question, text, fallback, node, trellis, to, asker, source } = event;
      this.ask({ question, text, fallback, node, trellis, to, asker, source });
    } else if (event.type === "approval.requested") {
      const { approval, message, program, task, source } = event;
      const outdated = this.approvals.findIndex((known) => known.task === task && !known.decision);
      if (outdated !== -1) this.approvals.splice(outdated, 1);
      this.approvals.push({ approval, message, program, task, source });
    } else if (event.type === "question.answered") {
      this.answer(event);
    } else {
      const decision = { approved: event.approved, reason: event.reason };
      Object.assign(this.approvals.find(({ approval }) => approval === event.approval) ?? {}, { decision });
    }
  }

  private ask(asked: Asked): void {
    const first = this.questions.find(
      ({ asker, text, answer }) =>
        asker === asked.asker && answer === undefined && wordsOf(text) === wordsOf(asked.text),
    );
    if (first) Object.assign(first, { fallback: asked.fallback, overtaken: undefined });
    this.questions.push(first ? { ...asked, repeats: first.question } : asked);
  }

  private answer({ question, answer }: { question: string; answer: string }): void {
    const answered = this.questions.find((known) => known.question === question);
    const firstOf = (asked: Asked): string => asked.repeats ?? asked.question;
    for (const asked of this.questions) {
      if (asked.asker !== answered?.asker) continue;
      if (firstOf(asked) === firstOf(answered)) asked.answer = answer;
      else if (asked.fallback === undefined && asked.answer === undefined) asked.overtaken = true;
    }
  }
}

export function isSteering<Event extends { type: string }>(event: Event): event is Extract<Event, SteeringEvent> {
  return event.type.startsWith("question.") || event.type.startsWith("approval.");
}
