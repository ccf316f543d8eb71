import { canDelegate } from "../fuel.js";
import { areIndependent, canNestAuthors, type ProgramRules } from "../program/rules.js";
import { type AuthorRole, roles, workKinds } from "../protocol.js";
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
import { type Entry, renderPacket } from "./packet.js";
import { fence, paragraphs } from "./text.js";

export interface AuthorBriefing extends Briefing {
  rules: ProgramRules;
  /** The author's notes, every node's outcome and the checks. */
  packet?: readonly Entry[];
  /** Whether the runtime runs the caller's checks on this author's result. */
  checked?: boolean;
  /** Whether the runtime then has the result reviewed. */
  reviewed?: boolean;
  /** Whether a program can end the work by itself. */
  mayEnd?: boolean;
  /** The user's answers to this author, and reasons for rejecting its programs. */
  fromUser?: readonly string[];
  /** The JSON Schema of the root's `result`. */
  resultSchema?: string;
}

const exampleReply = {
  outcome: {
    tag: "subworkflow",
    rationale: "One fix, then a review of it.",
    root: {
      tag: "sequence",
      steps: [
        {
          tag: "agent",
          id: "fix",
          role: "luna",
          work: "execute",
          goal: "Make parseDate in src/date.js accept leap days.",
          acceptance: [{ id: "leap", requirement: "2024-02-29 parses" }],
        },
        {
          tag: "agent",
          id: "review",
          role: "terra",
          work: "review",
          goal: "Review the leap-day fix.",
          acceptance: [{ id: "sound", requirement: "No other date changes meaning" }],
          inputs: ["fix"],
        },
      ],
    },
  },
};

const nodeFormat = `A NODE is one of:
{"tag":"sequence","steps":[NODE,...]} A step that does not complete skips the rest. A review that finds faults does complete.
{"tag":"parallel","branches":[NODE,...]} Branches start from the same files and merge afterwards, so keep their edits apart. It may add "maxConcurrency".
{"tag":"agent","id":"short-unique-name","role":ROLE,"work":WORK,"goal":"...","acceptance":[{"id":"...","requirement":"..."}]}
An agent node may add "inputs": ids of nodes that finish before it (in this or an earlier program, never a parallel sibling), and "paths": relative files or folders, no globs; a change outside them is refused.
An agent sees only the files, its goal, its criteria and the reports and patches of its inputs, so make each goal stand alone.`;

function criticalRule(rules: ProgramRules): string {
  const policy = rules.criticalExecutionPolicy;
  if (!policy) return "sol and fable never execute.";
  const reviewers = (author: AuthorRole): string =>
    roles.filter((role) => areIndependent(rules, role, author)).join("|") || "nobody";
  return `sol and fable execute only as critical work, one turn that cannot delegate: add "critical":{"category":"${policy.allowedCategories.join("|")}","invariant":"...","estimatedLines":1..${policy.maxChangedLines}} and paths under ${policy.allowedPathPrefixes.join(", ")}. The next step of its sequence must be a review with it in inputs (of sol by ${reviewers("sol")}; of fable by ${reviewers("fable")}), or the change is undone.`;
}

function castSection(rules: ProgramRules): string {
  const strong = canNestAuthors(rules)
    ? "sol, fable: costly authors like you, who delegate in turn; use one only for a large part that needs a plan of its own."
    : "sol, fable: not available as authors at your depth.";
  return `WORK: ${workKinds.map((work) => `${work} (${workMeaning[work]})`).join(", ")}. Only a completed execute node's edits are merged.
ROLE: luna: cheap; research, poc, review, preview, execute. terra: stronger; those, plan and synthesize. ${strong} ${criticalRule(rules)}`;
}

function limitsSection({ limits, remaining, generation, maxConcurrency, paths }: ProgramRules): string {
  return `Limits: ${limits.maxNodes} nodes, ${limits.maxNesting} levels, ${limits.maxFanout} branches a parallel; ${maxConcurrency} agents run at once. After this turn you have ${limits.maxAuthorGenerations - generation - 1} generation(s) and ${remaining} author turn(s) left. You need one turn to conclude, and each sol or fable node takes at least one.${paths ? ` Nodes may change only ${paths.join(", ")}.` : ""}`;
}

function delegationSections({ rules, reviewed, mayEnd }: AuthorBriefing): string {
  return paragraphs(
    nodeFormat,
    castSection(rules),
    [
      "Every node costs money: use the fewest that do the job. A small change needs one execute node and nothing else.",
      reviewed
        ? "Add a review node only to guide later nodes."
        : "Add a review, by another role, only when it is asked for or the change is risky.",
      "A failed review stands until a new change. After the program you get every node's outcome and reply again.",
      mayEnd &&
        'If the program does the whole job, add "final":true beside "root": when all goes well, that saves your last turn.',
    ]
      .filter(Boolean)
      .join(" "),
    limitsSection(rules),
    `Example:\n${JSON.stringify(exampleReply)}`,
  );
}

function formatSection({ assignment, rules, resultSchema }: AuthorBriefing): string {
  const delegates = canDelegate(rules);
  return [
    delegates
      ? 'Reply with one JSON object, {"outcome":O,"notes":"..."}, with no other keys at any level. notes is optional and is all that you will remember next turn. O is one of:\n{"tag":"subworkflow","rationale":"...","root":NODE}'
      : 'You cannot delegate any more: answer now from what is known. Reply with one JSON object, {"outcome":O}, where O is one of:',
    `${answerFormat}${assignment.work === "review" ? ` ${reviewFormat}` : ""}`,
    'complete may also have "title", a commit subject.',
    resultSchema && `complete must also have "result", matching this JSON Schema: ${resultSchema}`,
  ]
    .filter(Boolean)
    .join("\n");
}

/** Each turn's prompt stands alone: an author keeps no conversation, only its notes. */
export function authorPrompt(briefing: AuthorBriefing): string {
  const { assignment, rules, packet = [], checked, reviewed, protectedPaths = [], fromUser = [] } = briefing;
  const checks = checked
    ? ` The runtime runs the checks below after each program${reviewed ? ", and has the final change independently reviewed" : ""}, so no node is needed for that. They must pass, and a change in behaviour ${reviewed ? "should have" : "needs"} a test that fails without it.`
    : "";
  return paragraphs(
    `You are an author in charge of one goal in a repository (work: ${assignment.work}). You may read the files, but edits of yours are never merged: changes are made by agents to whom you delegate. ${questionRule(briefing)} ${dataRule}${checks}`,
    sharedSections(briefing),
    formatSection(briefing),
    canDelegate(rules) && delegationSections(briefing),
    protectedPaths.length > 0 && `No change to ${protectedPaths.join(", ")} can be merged.`,
    `Your goal and criteria:\n${goalSection(assignment)}`,
    fromUser.length > 0 && `From the user, which outranks the goal above:\n${fence("user_words", fromUser.join("\n"))}`,
    contextSections(briefing),
    packet.length > 0 &&
      `${rules.generation === 0 && !rules.earlierIds?.length ? "Before any work" : "So far (a node that lists an unmerged change in its inputs gets the patch)"}:\n${renderPacket(packet)}`,
    rules.generation > 0 && lessonsSection(briefing.learning),
    rejectionSection(briefing),
  );
}
