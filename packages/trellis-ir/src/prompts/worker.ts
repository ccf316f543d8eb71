import type { CriticalExecutionPolicy } from "../limits.js";
import type { Work } from "../protocol.js";
import {
  answerFormat,
  type Briefing,
  contextSections,
  dataRule,
  goalSection,
  questionRule,
  rejectionSection,
  reviewFormat,
  sharedSections,
  workMeaning,
} from "./briefing.js";
import { lessonsSection } from "./lessons.js";
import { clip, fence, paragraphs } from "./text.js";

export interface WorkerBriefing extends Briefing {
  /** The caller's check commands. */
  checks?: readonly string[];
  /** The tests that failed before the work, and that the proof lets go on failing. */
  mayStillFail?: readonly string[];
  criticalExecutionPolicy?: CriticalExecutionPolicy;
}

/** Whether this work is done by changing files, even if only an `execute` node's changes are merged. */
export function workEdits(work: Work): boolean {
  return work === "execute" || work === "poc" || work === "preview";
}

function duties({
  assignment,
  checks = [],
  criticalExecutionPolicy,
  protectedPaths = [],
  rejected,
}: WorkerBriefing): string {
  if (rejected) return "The work is done. Only correct your reply; no file change is kept now.";
  const { work, paths, critical } = assignment;
  const executes = work === "execute";
  return [
    executes && "Your edits are measured and merged for you; do not commit. Never weaken a test to pass it.",
    !executes && (workEdits(work) ? "Your edits are saved but not merged." : "Change no file."),
    executes && paths && `Change only ${paths.join(", ")}.`,
    executes && protectedPaths.length > 0 && `Never change ${protectedPaths.join(", ")}.`,
    critical &&
      `Change at most ${criticalExecutionPolicy?.maxChangedLines} lines. This must hold: ${critical.invariant}`,
    executes && checks.length > 0 && "If behaviour changes, have a test that fails without your change.",
    (executes || work === "review") && checks.length > 0 && `The final result must pass: ${checks.join("; ")}`,
  ]
    .filter(Boolean)
    .join(" ");
}

const titleFormat = 'Add "title", a commit subject for the whole change.';

export function workerPrompt(briefing: WorkerBriefing): string {
  const { assignment, mayStillFail = [] } = briefing;
  const { work } = assignment;
  return paragraphs(
    `You are a worker in a private copy of a repository. ${questionRule(briefing)} ${dataRule}`,
    sharedSections(briefing),
    `Your work is ${work}: ${workMeaning[work]}. Do it yourself. ${duties(briefing)}`,
    mayStillFail.length > 0 &&
      `These tests fail already. Mend only those that your goal covers:\n${fence("agent_data", clip(mayStillFail.join("\n"), 2000))}`,
    goalSection(assignment),
    contextSections(briefing),
    `End with one JSON object, {"outcome":O}, where O is one of:\n${answerFormat}${work === "review" ? ` ${reviewFormat}` : work === "execute" ? ` ${titleFormat}` : ""} Only this reply is passed on. Report failures truthfully.`,
    lessonsSection(briefing.learning),
    rejectionSection(briefing),
  );
}
