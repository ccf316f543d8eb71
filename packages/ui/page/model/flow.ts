// Arranges a run's tasks as its programs did. It reads trusted metadata, and never parses an id.

import { type AgentNode, type Node, nodeKey } from "@espalier/trellis-ir";
import type { CheckRound, RunReport, TaskView, TrellisMeta } from "@espalier/trellis-runtime";
import { checkRoundOf, finalOutcomeOf, keyOf, settlementOf } from "@espalier/trellis-runtime/projection";
import { joined, spaced } from "./format.js";
import { type Block, type Group, outcomeStatus, type Status, type Step, taskStatus } from "./step.js";
import { nodeIdOf, type Turn, turnName } from "./turns.js";

interface Index {
  byNode: Map<string, TaskView[]>;
  turns: Map<string, Turn>;
  /** What to say of a node that has not started. */
  unstarted: Status;
}

type Place = { iteration: number; author: string; generation: number };

export const roundNames: Record<CheckRound["on"], string> = {
  baseline: "before the work",
  result: "on the result",
  original_tests: "with the original tests",
};

const stepOf = (task: TaskView, rest: Status & Pick<Step, "name" | "kind">): Step => ({
  shape: "step",
  id: keyOf(task),
  tasks: [task],
  ...rest,
});

function checkStep(task: TaskView): Step {
  const round = checkRoundOf(task);
  if (!round) return stepOf(task, { name: "Checks", kind: "run by the runtime", ...taskStatus(task) });
  const passed = round.checks.filter((check) => check.passed).length;
  const tone = passed === round.checks.length ? "good" : round.on === "baseline" ? "doubtful" : "bad";
  return stepOf(task, {
    name: "Checks",
    kind: roundNames[round.on],
    tone,
    words: `${passed} of ${round.checks.length} passed`,
  });
}

function nodeStatus(own: TaskView[], { unstarted }: Index): Status {
  const latest = own.at(-1);
  if (!latest) return unstarted;
  const outcome = settlementOf(latest);
  if (outcome) return outcomeStatus(outcome);
  return latest.status === "succeeded" ? { tone: "waiting", words: "not yet settled" } : taskStatus(latest);
}

function turnBlocks(turn: Turn, index: Index, assignment?: AgentNode): Block[] {
  const { call, meta, validation, reading, tone, words } = turn;
  const step = stepOf(call, { name: meta.node, kind: joined(meta.role, turnName(meta)), tone, words });
  const own = { ...step, assignment, tasks: validation ? [call, validation] : [call] };
  if (!turn.stands || !reading?.ok || reading.reply.outcome.tag !== "subworkflow") return [own];
  const place = { iteration: call.iteration, author: meta.key, generation: meta.generation };
  return [own, programBlock(reading.reply.outcome.root, { place, index, id: `${step.id} program` })];
}

function authorBlocks(own: TaskView[], index: Index, assignment?: AgentNode): Block[] {
  const lastSettlement = own.findLast(settlementOf);
  return own.flatMap((task): Block[] => {
    const turn = index.turns.get(keyOf(task));
    if (turn) return turnBlocks(turn, index, assignment);
    const { phase, node } = task.descriptor.meta.trellis as TrellisMeta;
    if (phase === "check") return [checkStep(task)];
    const outcome = task === lastSettlement && assignment ? settlementOf(task) : finalOutcomeOf(task);
    if (!outcome) return [];
    const naming = assignment ? { name: node, kind: "settlement" } : { name: "Outcome", kind: "final" };
    return [{ ...stepOf(task, { ...naming, ...outcomeStatus(outcome) }), assignment }];
  });
}

function programBlock(node: Node, { place, index, id }: { place: Place; index: Index; id: string }): Block {
  if (node.tag !== "agent") {
    const members = node.tag === "sequence" ? node.steps : node.branches;
    const cap = node.tag === "parallel" && node.maxConcurrency;
    return {
      shape: node.tag,
      id,
      label: cap ? `In parallel, ${cap} at once` : "In parallel",
      children: members.map((member, at) => programBlock(member, { place, index, id: `${id}.${at}` })),
    };
  }
  const nodeId = nodeIdOf(place.iteration, nodeKey({ ...place, node: node.id }));
  const own = index.byNode.get(nodeId) ?? [];
  const kind = joined(node.role, spaced(node.work));
  if (own.some((task) => index.turns.has(keyOf(task))))
    return { shape: "author", id: nodeId, label: joined(node.id, kind), children: authorBlocks(own, index, node) };
  return { shape: "step", id: nodeId, name: node.id, kind, tasks: own, assignment: node, ...nodeStatus(own, index) };
}

function plainStep(task: TaskView): Step {
  const { id, iteration, descriptor, attempts } = task;
  const kind = attempts.at(-1)?.agent ?? { agent: "agent", run: "function", runtime: "runtime" }[descriptor.kind];
  return stepOf(task, { name: id, kind: joined(kind, iteration > 0 && `iteration ${iteration}`), ...taskStatus(task) });
}

/** The journal does not hold a fixed workflow's tree, so what overlapped in time is put side by side. */
function stages(items: { block: Block; tasks: TaskView[] }[]): Block[] {
  const found: Group[] = [];
  let busyUntil = 0;
  for (const { block, tasks } of items) {
    if ((tasks[0]?.attempts.at(-1)?.startedAt ?? 0) >= busyUntil)
      found.push({ shape: "parallel", id: `${block.id} stage`, label: "Overlapping in time", children: [] });
    found.at(-1)?.children.push(block);
    const last = tasks.at(-1);
    const { startedAt = 0, endedAt } = last?.attempts.at(-1) ?? {};
    busyUntil = Math.max(busyUntil, endedAt ?? (last?.status === "running" ? Number.POSITIVE_INFINITY : startedAt));
  }
  return found.flatMap((stage) => (stage.children.length === 1 ? stage.children : [stage]));
}

export function flowOf({ run, tasks: all }: RunReport, turns: Map<string, Turn>): Group {
  const tasks = all.filter((task) => task.status !== "discarded");
  const mayStart = run.status === "running" || run.status === "paused";
  const unstarted: Status = mayStart
    ? { tone: "waiting", words: "not started" }
    : { tone: "stopped", words: "not run" };
  const index: Index = { byNode: new Map(), turns, unstarted };
  const tops: TaskView[][] = [];
  for (const task of tasks) {
    const meta = task.descriptor.meta.trellis;
    const id = meta && nodeIdOf(task.iteration, meta.key);
    const own = (id && index.byNode.get(id)) || [];
    if (own.length === 0 && meta?.parent === undefined) tops.push(own);
    own.push(task);
    if (id) index.byNode.set(id, own);
  }
  const items = tops.map((own) => {
    const first = own[0] as TaskView;
    const block: Block = first.descriptor.meta.trellis
      ? { shape: "sequence", id: `${keyOf(first)} trellis`, children: authorBlocks(own, index) }
      : plainStep(first);
    return { block, tasks: own };
  });
  return { shape: "sequence", id: "run", children: stages(items) };
}
