import { agentNodes } from "@espalier/trellis-ir";
import { type Projection, type StoredEvent, spendOf, type TaskView } from "@espalier/trellis-runtime";
import {
  briefSpend,
  checkRoundOf,
  count,
  duration,
  finalOutcomeOf,
  outcomeStatus,
  readingOf,
  recordedProofOf,
  rejectionWords,
  reviewAnswerOf,
  reviewStatus,
  settlementOf,
  summarizeCheck,
  timeOf,
  typeOf,
  warningsIn,
} from "@espalier/trellis-runtime/projection";
import { checkWords, proofWords } from "./checks.js";
import { oneLine } from "./terminal.js";
import { plainName } from "./tree.js";

function nameOf(task: TaskView): string {
  const [meta, type] = [task.descriptor.meta.trellis, typeOf(task)];
  if (!meta) return plainName(task);
  if (type === "check" || type === "verdict") return type === "check" ? "check" : "proof";
  return meta.strategy && type === "final" ? meta.key : `${meta.node} (${meta.role} ${meta.work})`;
}

function startWords({ descriptor: { meta }, attempts, recalled }: TaskView): string {
  const { attempt = 1, agent } = attempts.at(-1) ?? {};
  const { phase = "worker", generation = 0, correction } = meta.trellis ?? {};
  const turn = correction
    ? "correcting its reply"
    : phase === "repair"
      ? "repairing its reply"
      : phase === "worker" || phase === "review"
        ? "started"
        : `generation ${generation} started`;
  const shown = recalled?.block
    ? `, with ${count(recalled.primers.length + recalled.memories.length, "memory", "memories")}`
    : "";
  return `${turn}${agent ? ` on ${agent}` : ""}${attempt > 1 ? `, attempt ${attempt}` : ""}${shown}`;
}

/** Undefined for a task that is no part of a proof. */
function provingWords(task: TaskView): string[] | undefined {
  const round = checkRoundOf(task);
  if (round) {
    const results = round.checks.map(
      (check) => `${oneLine(check.command)} ${checkWords(summarizeCheck(check), round)}`,
    );
    return round.notice ? [...results, round.notice] : results;
  }
  const answer = reviewAnswerOf(task);
  if (answer) return [`${reviewStatus(answer).words}: ${answer.summary}`];
  const proof = recordedProofOf(task)?.proof;
  return proof && [proofWords(proof)];
}

function endWords(task: TaskView): string[] {
  const outcome = settlementOf(task) ?? finalOutcomeOf(task);
  if (outcome) return [`${outcomeStatus(outcome).words}: ${outcome.summary}`];
  if (task.error) return [`failed (${task.error.code}): ${task.error.message}`];
  const proving = provingWords(task);
  if (proving) return proving;
  const reading = readingOf(task);
  if (reading && !reading.ok) return [`reply ${rejectionWords(reading)}`];
  if (reading?.reply.outcome.tag === "subworkflow") {
    const ids = agentNodes(reading.reply.outcome.root).map((node) => node.id);
    return [`delegates ${count(ids.length, "node")}: ${ids.join(", ")}`];
  }
  if (task.descriptor.kind === "runtime") return [];
  if (task.inherited) return ["kept from the original run"];
  if (task.cached || task.status === "skipped") return [task.cached ? "taken from the cache" : "skipped"];
  const attempt = task.attempts.at(-1);
  const figures = [duration(attempt ? timeOf(attempt) : 0), briefSpend(spendOf([task]))].filter(Boolean).join(", ");
  return [`${task.descriptor.meta.trellis ? "replied" : "finished"} in ${figures}`];
}

function taskWords(event: StoredEvent, task: TaskView): string[] {
  switch (event.type) {
    case "task.started":
      return event.kind === "runtime" || (event.kind === "agent" && !event.agent) ? [] : [startWords(task)];
    case "tool.started":
      return [`calls ${event.tool} with the key ${event.key}`];
    case "task.progress":
      return [`> ${event.text}`];
    case "task.stopped":
      return [
        `${event.retryInMs === undefined ? "stopped" : `will retry in ${duration(event.retryInMs)}`}: ${event.error.message}`,
      ];
    case "task.finished":
      return endWords(task);
    default:
      return [];
  }
}

function words(event: StoredEvent, projection: Projection): string[] {
  const task = "id" in event && projection.task(event);
  if (task) return taskWords(event, task).map((text) => `${nameOf(task)}: ${text}`);
  if (event.type === "question.asked")
    return [`${event.node} asks ${event.to === "person" ? `you (${event.question})` : "its author"}: ${event.text}`];
  if (event.type === "question.answered") return [`${event.question} answered: ${event.answer}`];
  if (event.type === "approval.requested") return [`${event.approval} waits for your approval: ${event.message}`];
  if (event.type === "approval.decided")
    return [`${event.approval} ${event.approved ? "approved" : `rejected: ${event.reason}`}`];
  if (event.type === "run.started") return [`run ${event.runId} started: ${event.workflow}`];
  if (event.type === "run.discarded") return [`run ${event.runId} discarded`];
  if (event.type === "run.applied") return [`run ${event.runId} applied`];
  if (event.type === "run.queued") return [`run ${event.runId} queued`];
  if (event.type === "pull.updated") return [`pull request ${event.pull.url} is at ${event.pull.commit}`];
  if (event.type === "pull.refused") return [`no pull request: ${event.message}`];
  if (event.type === "run.resumed")
    return [`run ${event.runId} resumed`, ...event.accepted.map((change) => `accepted: ${change}`)];
  return event.type === "run.ended"
    ? [`run ${event.runId} ${event.status}`]
    : warningsIn(event).map((warning) => `warning: ${warning}`);
}

/** A notice ends with what to do, so it is given more room than other text. */
export const mostNoticeLength = 4000;

/** What the round of checks that this event ends wants the user to hear at once. */
export function noticeIn(event: StoredEvent, projection: Projection): string | undefined {
  return event.type === "task.finished" ? checkRoundOf(projection.task(event))?.notice : undefined;
}

/** The log lines of an event that `projection` has just been given. Bookkeeping has none. */
export function eventLines(event: StoredEvent, projection: Projection): string[] {
  const time = new Date(event.at).toTimeString().slice(0, 8);
  const length = noticeIn(event, projection) || event.type === "workspace.created" ? mostNoticeLength : 500;
  return words(event, projection).map((text) => `${time} ${oneLine(text, length)}`);
}
