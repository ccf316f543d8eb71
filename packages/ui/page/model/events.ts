import type { StoredEvent } from "@espalier/trellis-runtime";
import { joined } from "./format.js";

/** The few words that set an event apart from others of its type. */
export function gistOf(event: StoredEvent): string {
  switch (event.type) {
    case "run.started":
      return event.workflow;
    case "run.warning":
    case "approval.requested":
      return event.message;
    case "run.enforcement":
      return joined(event.subject, event.by);
    case "run.ended":
    case "task.finished":
      return joined(event.status, event.error?.message);
    case "workspace.advanced":
      return event.head.slice(0, 10);
    case "task.started":
      return joined(event.agent, event.attempt > 1 && `attempt ${event.attempt}`);
    case "task.progress":
    case "question.asked":
      return event.text;
    case "task.stopped":
      return event.error.message;
    case "tool.started":
      return event.tool;
    case "memory.noted":
    case "memory.queued":
      return event.record.text;
    case "question.answered":
      return event.answer;
    case "approval.decided":
      return joined(event.approved ? "approved" : "rejected", event.reason);
    default:
      return "";
  }
}

/** Maps a time to how long the run had been working by then, so that a night's pause takes no room on the timeline. */
export function workClock(events: readonly StoredEvent[]): (at: number) => number {
  const start = events[0]?.at ?? 0;
  const rests: { from: number; to: number }[] = [];
  let worked = start;
  for (const { type, at, idle, suspendedMs } of events) {
    if (type === "run.resumed") rests.push({ from: worked, to: at });
    else if (suspendedMs) rests.push({ from: Math.max(worked, at - suspendedMs), to: at });
    if (!idle || type === "run.resumed") worked = at;
  }
  return (at) => rests.reduce((time, { from, to }) => time - Math.max(0, Math.min(at, to) - from), at - start);
}
