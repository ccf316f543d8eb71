// What a run was asked, in the person's own words.

import { feedbackHeading } from "../feedback.js";
import type { RunSummary } from "../journal/journal.js";

type Run = Pick<RunSummary, "input" | "workflow">;

/** The whole prompt. A workflow that takes none is known by its name. */
export function requestOf({ input, workflow }: Run): string {
  const { prompt } = Object(input) as { prompt?: unknown };
  return typeof prompt === "string" ? prompt : workflow;
}

/** The request as it was first typed, and the feedback of each revision since, oldest first. */
export function requestWordsOf(run: Run): { request: string; feedback: string[] } {
  const [request = "", ...feedback] = requestOf(run).split(`\n\n${feedbackHeading}\n`);
  return { request, feedback };
}

/** For a row of a list, which is cut short. A revision leads with its feedback, or it would read as its original does. */
export function latestWordsOf(run: Run): string {
  const { request, feedback } = requestWordsOf(run);
  return feedback.length > 0 ? `Revision: ${feedback.at(-1)?.trim()}` : request;
}
