// What an agent's `lessons` say: something new, a correction of a recalled memory, or that a recalled one was right.

import type { MemoryRecord } from "../store/contract.js";
import { cleaner, type Learner, recordOf } from "./learner.js";

const maxLessons = 5;
const maxLessonLength = 300;

export interface ReadLessons {
  /** `replaces` is the whole id of the memory that it corrects. */
  fresh: { text: string; replaces?: string }[];
  /** The texts of the recalled lessons that it found to be true. */
  confirmed: string[];
}

const reference =
  /^\s*(confirms|replaces):? (?:id )?[[(]?([\da-f]{8}|(?:lesson|note|digest)-[\da-f]{20})\b[\])]?[:.,\s-]*(.*)/is;

/** The lessons that a digest lists, or else the memory itself. */
export function lessonsIn(text: string): string[] {
  if (!/^(?:Goal: |Outcome: |Lessons:\n)/.test(text)) return [text];
  const [, list = ""] = /^Lessons:((?:\n- .*)+)/m.exec(text) ?? [];
  return list.split("\n- ").slice(1);
}

/** `replaces ID: TEXT` corrects a recalled memory. `confirms ID` confirms one, and so does saying it again. */
export function readLessons(lessons: readonly string[], learner: Learner): ReadLessons {
  const [clean, asIs] = [cleaner(learner), cleaner({ ...learner, recalled: undefined })];
  const fresh = new Map<string, ReadLessons["fresh"][number]>();
  const confirmed: string[] = [];
  for (const said of lessons.slice(0, 50)) {
    const [, verb = "", id = "", rest = said] = reference.exec(said) ?? [];
    const shown = learner.recalled?.find(id);
    if (verb.toLowerCase() === "confirms") {
      confirmed.push(...(shown?.text && !shown.failed ? lessonsIn(shown.text) : []));
      continue;
    }
    const replaces = shown?.bank === learner.config.bank ? shown.id : undefined;
    const text = (replaces ? asIs : clean)(rest, maxLessonLength);
    if (text) fresh.set(`${replaces} ${text}`, { text, replaces });
    else confirmed.push(asIs(rest, maxLessonLength));
  }
  return {
    fresh: [...fresh.values()].slice(0, maxLessons),
    confirmed: confirmed.filter(Boolean),
  };
}

/** No text can close the quotation and go on in another's voice. */
const quoted = (text: string): string => `"${text.replace(/["“”＂]/g, "'")}"`;

/** Work that did not stand. */
export interface FailedApproach {
  goal: string;
  /** What was done, in the words of those who did it. */
  approach: string;
  /** What a check or a review showed. */
  reason: string;
}

export function failureOf({ goal, approach, reason }: FailedApproach, learner: Learner): MemoryRecord {
  const asIs = cleaner({ ...learner, recalled: undefined });
  const text = `For ${quoted(asIs(goal, 160))}, the approach ${quoted(asIs(approach, 240))} failed: ${asIs(reason, 500)}`;
  return recordOf({ kind: "lesson", text, outcome: "failed" }, learner);
}

/** What the user said of a result. It is true that they said it, whatever comes of the revision. */
export function feedbackOf({ goal, feedback }: { goal: string; feedback: string }, learner: Learner): MemoryRecord {
  const asIs = cleaner({ ...learner, recalled: undefined });
  const text = `The user sent back a change for ${quoted(asIs(goal, 160))} with this feedback: ${asIs(feedback, 600)}`;
  return recordOf({ kind: "lesson", text, role: "user" }, learner);
}
