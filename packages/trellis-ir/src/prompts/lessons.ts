// How an agent is asked for lessons, in the reply that it gives anyway.

export interface LessonRequest {
  /** It follows work that did not stand. */
  afterFailure?: boolean;
  /** Its goal ends with the user's feedback on an earlier result. */
  afterFeedback?: boolean;
  /** Its prompt begins with recalled memories. */
  hasMemories?: boolean;
}

const opening = 'Later runs are shown your "lessons" if this work stands.';

const form =
  "A lesson is one sentence that will still help on a different task in this repository: a rule, a trap or a command, with the paths of its files. It is not a report of what you did, and none is better than an obvious one.";

export function lessonsSection(request: LessonRequest | undefined): string | undefined {
  if (!request) return undefined;
  return [
    `${opening} ${form}`,
    request.afterFailure && "Earlier work on this failed: give as a lesson what you had to do differently.",
    request.afterFeedback &&
      "If the user's feedback states a rule or a preference that outlasts this change, give that as a lesson.",
    request.hasMemories &&
      'If you found a memory in memory_context to be wrong, add the lesson "replaces ID: what is true", with the id in its label. If you relied on one and saw that it is right, add "confirms ID".',
  ]
    .filter(Boolean)
    .join(" ");
}

export const reviewLessons = `If you fail the change for a fault that another change here could repeat, add "lessons":["..."] beside findings. Later runs are shown them. ${form}`;

/** The prompt as it would be if it asked for no lessons. */
export const withoutLessonRequest = (prompt: string): string =>
  prompt
    .split("\n\n")
    .filter((section) => !section.startsWith(opening) && section !== reviewLessons)
    .join("\n\n");
