// The one call that judges whether a change meets the request.

import type { Review } from "@espalier/proof";
import type { Agent } from "@espalier/tool-context";
import {
  type Assignment,
  formatDiagnostic,
  type RawReply,
  type ReviewBriefing,
  type Role,
  readReply,
  reviewPrompt,
  schemaFor,
} from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import { attempt, type Goal } from "../engine/attempt.js";
import type { RunContext } from "../engine/context.js";
import type { Head } from "../engine/files.js";
import type { Step } from "../engine/step.js";
import type { AttemptResult } from "../engine/task-spec.js";
import type { Failure } from "../journal/events.js";
import type { ReviewAnswer } from "../journal/outputs.js";
import type { AgentChain } from "../schemas.js";
import { diffForReview, diffTool } from "./review-diff.js";

export interface ReviewCall extends Pick<Goal, "descriptor" | "inputs" | "agentNames"> {
  agent: readonly Agent[];
  /** The ids of the agents that made the change. */
  editors: readonly string[];
  /** Absent when nothing was changed. */
  change?: { base: Head; commit: string };
  /** The paths of the changed files. */
  changed: readonly string[];
  head: Head;
  width: number;
  briefing: Omit<ReviewBriefing, "diff" | "rejected" | "conventions" | "learns">;
  subject: Review["subject"];
}

/** Those who can give the review, in the order of preference. */
const reviewerRoles = ["terra", "fable", "sol"] as const;

export interface Reviewer {
  role: Role;
  agent: readonly Agent[];
}

/** A named `reviewer` is the only choice. Like that of `<Prove>`, it takes Terra's role. */
export function reviewersOf(cast: { agents?: Partial<Record<Role, AgentChain>>; reviewer?: AgentChain }): Reviewer[] {
  const agents = cast.reviewer ? { terra: cast.reviewer } : (cast.agents ?? {});
  return reviewerRoles.flatMap((role) => (agents[role] ? { role, agent: [agents[role]].flat() } : []));
}

/**
 * The first choice that has an agent which edited nothing, cut down to such agents. If all have edited, the first choice.
 * What is left of a chain that failed over may be the very agents that were unavailable, so the later choices back it up.
 */
export function chooseReviewer(choices: readonly Reviewer[], editors: readonly string[]): Reviewer | undefined {
  const others = choices.map(({ role, agent }) => ({ role, agent: agent.filter(({ id }) => !editors.includes(id)) }));
  const at = others.findIndex(({ agent }) => agent.length > 0);
  const chosen = others[at];
  if (!chosen) return choices[0];
  if (chosen.agent[0] !== choices[at]?.agent[0] || chosen.agent.length === choices[at]?.agent.length) return chosen;
  const all = others.flatMap(({ agent }) => agent);
  return { ...chosen, agent: all.filter(({ id }, index) => all.findIndex((one) => one.id === id) === index) };
}

/** A verdict of pass beside a failed criterion is no pass. */
export function reviewPassed({
  verdict,
  acceptance = [],
}: Partial<Pick<ReviewAnswer, "verdict" | "acceptance">>): boolean {
  return verdict === "pass" && acceptance.every(({ status }) => status !== "failed");
}

function readAnswer(reply: RawReply, assignment: Assignment): AttemptResult {
  const reading = readReply(reply, { assignment });
  const invalid = (message: string, raw: string): AttemptResult => ({
    failure: { kind: "invalid", code: "invalid_return", message, raw },
  });
  if (!reading.ok) return invalid(reading.diagnostics.map(formatDiagnostic).join("\n"), reading.raw);
  const { tag, ...answer } = reading.reply.outcome;
  if (tag === "complete") return { output: answer };
  return invalid(
    "The review gave no verdict. Reply complete, with the verdict fail if the change cannot be trusted.",
    JSON.stringify(reading.reply),
  );
}

/** A review that gives no verdict is a failure that a resume tries again, and not a review that failed. */
export function review(run: RunContext, call: ReviewCall): Step<{ review: Review } | { failure: Failure }> {
  const { descriptor, inputs, agentNames, change, briefing, subject, editors } = call;
  const { assignment } = briefing;
  const open = async () => ({
    workspace: await run.files.workspace(),
    range: { from: await run.files.commit(change?.base ?? null), to: await run.files.commit(call.head) },
  });
  const learns = descriptor.memoryConfig?.retain === "on-complete";
  let needsTool = false;
  const goal: Goal = {
    descriptor,
    inputs,
    agentNames,
    text: assignment.goal,
    schema: schemaFor({ assignment }),
    edits: false,
    async prompt(previous) {
      const diff =
        change &&
        (await open().then(({ workspace, range }) => diffForReview(workspace, range, briefing.approvals.files)));
      needsTool = (diff?.notShown.length ?? 0) > 0;
      const rejected =
        previous?.kind === "invalid" ? { raw: previous.raw ?? "", problems: previous.message } : undefined;
      return reviewPrompt({ ...briefing, diff, rejected, learns, conventions: await run.files.conventions() });
    },
    tools: () => (needsTool ? [diffTool(open)] : []),
    read: (reply) => readAnswer(reply, assignment),
  };
  return Effect.map(attempt(run, call.agent, goal, call), ({ error, output, agent = "" }) => {
    if (error) return { failure: error };
    const answer = output as ReviewAnswer;
    const { verdict = "fail", summary, findings = [], acceptance, lessons } = answer;
    const learning = { goal: assignment.goal, outcome: summary, lessons, files: call.changed };
    run.memory.setAside({ descriptor, commit: call.head, learning, lessonsOnly: true, edits: false });
    const independent = !editors.includes(agent);
    return {
      review: { passed: reviewPassed(answer), verdict, summary, findings, acceptance, agent, independent, subject },
    };
  });
}
