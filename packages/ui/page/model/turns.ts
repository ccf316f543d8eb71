import type { Reading } from "@espalier/trellis-ir";
import type { RunReport, RunView, TaskView, TrellisMeta } from "@espalier/trellis-runtime";
import { keyOf, readingOf } from "@espalier/trellis-runtime/projection";
import { counted } from "./format.js";
import { type Status, taskStatus } from "./step.js";

/** One call of an author, with what the validator and the person made of its reply. */
export interface Turn extends Status {
  call: TaskView;
  meta: TrellisMeta;
  validation?: TaskView;
  reading?: Reading;
  approval?: RunView["approvals"][number];
  /** Whether its reply is a program that has run or may yet. Never so for a rejected one. */
  stands: boolean;
}

export const nodeIdOf = (iteration: number, key: string): string => keyOf({ id: key, iteration });

const authorPhases = new Set(["initial", "continuation", "repair"]);

/** `overtaken`: its author had a later turn. */
function statusOf(
  { call, reading, approval }: Pick<Turn, "call" | "reading" | "approval">,
  overtaken: boolean,
): Status {
  if (!reading) return call.status === "succeeded" ? { tone: "waiting", words: "not yet validated" } : taskStatus(call);
  if (!reading.ok)
    return { tone: "bad", words: `rejected, not run: ${counted(reading.diagnostics.length, "problem")}` };
  const { tag } = reading.reply.outcome;
  if (tag === "complete" && overtaken) return { tone: "doubtful", words: "replied complete, sent back" };
  if (tag !== "subworkflow") return { tone: tag === "blocked" ? "doubtful" : "good", words: `replied ${tag}` };
  if (!approval) return { tone: "good", words: "program accepted" };
  if (!approval.decision) return { tone: "doubtful", words: "program awaits approval" };
  if (approval.decision.approved) return { tone: "good", words: "program approved" };
  return { tone: "bad", words: "turned down, not run" };
}

/** Every author's turns, by the key of the call, in the order in which they began. */
export function turnsOf({ run, tasks }: RunReport): Map<string, Turn> {
  const calls: Pick<Turn, "call" | "meta" | "validation">[] = [];
  const latest = new Map<string, (typeof calls)[number]>();
  for (const task of tasks) {
    const meta = task.descriptor.meta.trellis;
    if (!meta || task.status === "discarded") continue;
    const author = nodeIdOf(task.iteration, meta.key);
    if (authorPhases.has(meta.phase)) {
      const turn = { call: task, meta };
      calls.push(turn);
      latest.set(author, turn);
    } else if (meta.phase === "validation") Object.assign(latest.get(author) ?? {}, { validation: task });
  }

  const unclaimed = run.approvals.filter(({ program }) => program);
  function claimApproval(program: unknown): Turn["approval"] {
    const index = unclaimed.findIndex((approval) => JSON.stringify(approval.program) === JSON.stringify(program));
    return index < 0 ? undefined : unclaimed.splice(index, 1)[0];
  }

  return new Map(
    calls.map((turn) => {
      const reading = turn.validation && readingOf(turn.validation);
      const program = reading?.ok && reading.reply.outcome.tag === "subworkflow" && reading.reply.outcome.root;
      const approval = program && turn.meta.parent === undefined ? claimApproval(program) : undefined;
      const stands = Boolean(program) && approval?.decision?.approved !== false;
      const overtaken = latest.get(nodeIdOf(turn.call.iteration, turn.meta.key)) !== turn;
      const read = { ...turn, reading, approval, stands };
      return [keyOf(turn.call), { ...read, ...statusOf(read, overtaken) }];
    }),
  );
}

export function turnName({ phase, generation }: TrellisMeta): string {
  return `generation ${generation}${phase === "repair" ? ", repair" : ""}`;
}
