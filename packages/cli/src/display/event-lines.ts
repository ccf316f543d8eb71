import { agentNodes } from "@espalier/trellis-ir";
import { type Projection, type StoredEvent, spendOf, type TaskView } from "@espalier/trellis-runtime";
import { checkRoundOf, finalOutcomeOf, readingOf, settlementOf } from "@espalier/trellis-runtime/projection";
import { briefSpend, count, duration } from "./format.js";
import { checkedOn, outcomeWords, problemCodes } from "./outputs.js";
import { oneLine } from "./terminal.js";

function nameOf({ id, iteration, descriptor: { meta } }: TaskView): string {
  if (!meta.trellis) return iteration === 0 ? id : `${id} (iteration ${iteration})`;
  const { phase, node, role, work } = meta.trellis;
  return phase === "check" ? "check" : `${node} (${role} ${work})`;
}

function startWords({ descriptor: { meta }, attempts, recalled }: TaskView): string {
  const { attempt = 1, agent } = attempts.at(-1) ?? {};
  const { phase = "worker", generation = 0, correction } = meta.trellis ?? {};
  const turn = correction
    ? "correcting its reply"
    : phase === "repair"
      ? "repairing its reply"
      : phase === "worker"
        ? "started"
        : `round ${generation + 1} started`;
  const shown = recalled?.block
    ? `, with ${count(recalled.primers.length + recalled.memories.length, "memory", "memories")}`
    : "";
  return `${turn}${agent ? ` on ${agent}` : ""}${attempt > 1 ? `, attempt ${attempt}` : ""}${shown}`;
}

function endWords(task: TaskView): string[] {
  const outcome = settlementOf(task) ?? finalOutcomeOf(task);
  if (outcome) return [`${outcomeWords(outcome)}: ${outcome.summary}`];
  if (task.error) return [`failed (${task.error.code}): ${task.error.message}`];
  const round = checkRoundOf(task);
  if (round)
    return round.checks.map(
      ({ command, passed }) => `${command} ${passed ? "passes" : "fails"} ${checkedOn[round.on]}`,
    );
  const reading = readingOf(task);
  if (reading && !reading.ok) return [`reply rejected, nothing run: ${problemCodes(reading)}`];
  if (reading?.reply.outcome.tag === "subworkflow") {
    const ids = agentNodes(reading.reply.outcome.root).map((node) => node.id);
    return [`delegates ${count(ids.length, "node")}: ${ids.join(", ")}`];
  }
  if (task.descriptor.kind === "runtime") return [];
  if (task.inherited) return ["kept from the original run"];
  if (task.cached || task.status === "skipped") return [task.cached ? "taken from the cache" : "skipped"];
  const { startedAt = 0, endedAt = 0 } = task.attempts.at(-1) ?? {};
  const figures = [duration(endedAt - startedAt), briefSpend(spendOf([task]))].filter(Boolean).join(", ");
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
  if (event.type === "run.warning") return [`warning: ${event.message}`];
  if (event.type === "run.started") return [`run ${event.runId} started: ${event.workflow}`];
  if (event.type === "run.resumed")
    return [`run ${event.runId} resumed`, ...event.accepted.map((change) => `accepted: ${change}`)];
  return event.type === "run.ended" ? [`run ${event.runId} ${event.status}`] : [];
}

/** The log lines of an event that `projection` has just been given. Bookkeeping has none. */
export function eventLines(event: StoredEvent, projection: Projection): string[] {
  return words(event, projection).map(
    (text) => `${new Date(event.at).toTimeString().slice(0, 8)} ${oneLine(text, 300)}`,
  );
}
