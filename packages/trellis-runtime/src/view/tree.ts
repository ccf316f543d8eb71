// Arranges a run's tasks as its authors did. It reads trusted metadata, never parses an id, and visits each task once.

import { type AgentNode, agentNodes, type Node, nodeKey, taskId } from "@espalier/trellis-ir";
import { keyOf } from "../journal/events.js";
import type { TrellisMeta } from "../journal/meta.js";
import type { Approval } from "../journal/steering.js";
import {
  checkRoundOf,
  finalOutcomeOf,
  readingOf,
  recordedProofOf,
  reviewAnswerOf,
  settlementOf,
  typeOf,
} from "./outputs.js";
import type { RunReport, RunView, TaskView } from "./projection.js";
import {
  outcomeStatus,
  proofStatus,
  reviewStatus,
  roundStatus,
  type Status,
  taskStatus,
  turnStatus,
} from "./status.js";
import type { NodeView, ProgramView, ProofStep, RunTree, StepView, TurnStep } from "./steps.js";

type MarkedTask = { task: TaskView; meta: TrellisMeta };

interface Index {
  /** The tasks of each node, by the node's id. */
  byNode: Map<string, MarkedTask[]>;
  /** The latest request for an approval, by the key of the task that made it. */
  approvals: Map<string, Approval>;
  /** What to say of a node that has not started. */
  unstarted: Status;
}

/** The review of a proof has a key of its own, but is one of the steps of the root that it judges. */
function ownerOf({ task, meta }: MarkedTask): string {
  const key = typeOf(task) === "review" ? (meta.parent ?? meta.key) : meta.key;
  return keyOf({ id: key, iteration: task.iteration });
}

/** `own` holds all tasks of the same root. An outcome that one of them follows was overtaken by a resume, and is left out. */
function proofStep({ task, meta }: MarkedTask, own: readonly MarkedTask[]): ProofStep[] {
  const step = { id: keyOf(task), task, meta, tasks: [task], ...taskStatus(task) };
  switch (typeOf(task)) {
    case "check": {
      const round = checkRoundOf(task);
      return [{ type: "check", ...step, round, ...(round && roundStatus(round)) }];
    }
    case "review": {
      const answer = reviewAnswerOf(task);
      return [{ type: "review", ...step, answer, ...(answer && reviewStatus(answer)) }];
    }
    case "verdict": {
      const proof = recordedProofOf(task)?.proof;
      return [{ type: "verdict", ...step, proof, ...(proof && proofStatus(proof)) }];
    }
    default: {
      const outcome = own.at(-1)?.task === task && finalOutcomeOf(task);
      return outcome ? [{ type: "outcome", ...step, outcome, ...outcomeStatus(outcome) }] : [];
    }
  }
}

function turnStep({ task, meta }: MarkedTask, after: { next?: TaskView; overtaken: boolean }, index: Index): TurnStep {
  const validation = after.next && typeOf(after.next) === "validation" ? after.next : undefined;
  const reading = readingOf(validation);
  const root = reading?.ok && reading.reply.outcome.tag === "subworkflow" ? reading.reply.outcome.root : undefined;
  const { key, generation } = meta;
  const inIteration = (id: string): string => keyOf({ id, iteration: task.iteration });
  const idOf = (node: AgentNode): string => inIteration(nodeKey({ author: key, generation, node: node.id }));
  const asked = root && index.approvals.get(inIteration(taskId({ key, step: "plan", generation })));
  // A program that ran without approval was written anew after a resume, so the request was about an earlier one.
  const ran = root && agentNodes(root).some((node) => index.byNode.has(idOf(node)));
  const approval = ran && !asked?.decision?.approved ? undefined : asked;
  return {
    type: "turn",
    id: keyOf(task),
    task,
    meta,
    tasks: validation ? [task, validation] : [task],
    reading,
    approval,
    program: root && approval?.decision?.approved !== false ? programView(root, idOf, index) : undefined,
    ...turnStatus({ call: task, reading, approval, overtaken: after.overtaken }),
  };
}

function programView(node: Node, idOf: (node: AgentNode) => string, index: Index): ProgramView {
  if (node.tag === "agent") return nodeView({ id: idOf(node), name: node.id, assignment: node }, node, index);
  const view = (member: Node): ProgramView => programView(member, idOf, index);
  if (node.tag === "sequence") return { type: "sequence", members: node.steps.map(view) };
  return { type: "parallel", members: node.branches.map(view), maxConcurrency: node.maxConcurrency };
}

function nodeStatus(latest: TaskView | undefined, { unstarted }: Index): Status {
  if (!latest) return unstarted;
  const outcome = settlementOf(latest) ?? finalOutcomeOf(latest);
  if (outcome) return outcomeStatus(outcome);
  const proof = latest.descriptor.meta.trellis?.strategy && recordedProofOf(latest)?.proof;
  if (proof) return proofStatus(proof);
  const waits = latest.status === "succeeded" || ["check", "review", "verdict"].includes(typeOf(latest));
  return waits ? { tone: "waiting", words: "not yet settled" } : taskStatus(latest);
}

function nodeView(
  naming: Pick<NodeView, "id" | "name" | "assignment">,
  { role, work }: Pick<AgentNode, "role" | "work">,
  index: Index,
): NodeView {
  const own = index.byNode.get(naming.id) ?? [];
  const tasks = own.map(({ task }) => task);
  const lastTurn = tasks.findLastIndex((task) => typeOf(task) === "turn");
  const steps = own.flatMap((marked, at): NodeView["steps"] =>
    typeOf(marked.task) === "turn"
      ? [turnStep(marked, { next: tasks[at + 1], overtaken: at < lastTurn }, index)]
      : proofStep(marked, own),
  );
  return {
    type: "node",
    ...naming,
    role,
    work,
    tasks,
    steps,
    settlement: settlementOf(tasks.findLast(settlementOf)),
    rejections: lastTurn >= 0 ? [] : tasks.map(readingOf).filter((reading) => reading?.ok === false),
    ...nodeStatus(tasks.at(-1), index),
  };
}

/** The nodes of one program in order, without those that its nested authors planned. */
export function nodesIn(program: ProgramView | undefined): NodeView[] {
  if (!program) return [];
  return program.type === "node" ? [program] : program.members.flatMap(nodesIn);
}

export const tasksIn = ({ all }: RunTree): TaskView[] => [...new Set(all.flatMap(({ tasks }) => tasks))];

/** The name that a person knows a task by: that of its node, or else its id. */
export const nameOfTask = ({ id, descriptor }: TaskView): string =>
  (descriptor.kind === "agent" && descriptor.meta.trellis?.node) || id;

function collect(step: StepView, all: StepView[]): void {
  all.push(step);
  const below = step.type === "node" ? step.steps : step.type === "turn" ? nodesIn(step.program) : [];
  for (const inner of below) collect(inner, all);
}

function outcomesOf(run: RunView, all: StepView[], last: TaskView | undefined): Pick<RunTree, "outcomes" | "ending"> {
  if (run.status !== "succeeded" && run.status !== "failed") return { outcomes: [] };
  const outcomes = all.filter((step) => step.type === "outcome");
  const ending = outcomes.findLast(({ task }) =>
    run.status === "failed" ? task.id === run.error?.task && task.status === "failed" : task === last,
  );
  const first = ending ?? outcomes.at(-1);
  return { outcomes: first ? [first, ...outcomes.filter((step) => step !== first)] : [], ending };
}

/** The one view of a run that the command, the page and the reports read. Results that a resume set aside are left out. */
export function treeOf({ run, tasks: recorded }: RunReport): RunTree {
  const tasks = recorded.filter(({ status }) => status !== "discarded");
  const mayStart = run.status === "running" || run.status === "paused";
  const index: Index = {
    byNode: new Map(),
    approvals: new Map(run.approvals.map((approval) => [approval.task, approval])),
    unstarted: mayStart ? { tone: "waiting", words: "not started" } : { tone: "stopped", words: "not run" },
  };
  for (const task of tasks) {
    const meta = task.descriptor.meta.trellis;
    if (!meta) continue;
    const id = ownerOf({ task, meta });
    const own = index.byNode.get(id) ?? [];
    own.push({ task, meta });
    index.byNode.set(id, own);
  }
  const top = tasks.flatMap((task): RunTree["top"] => {
    const meta = task.descriptor.meta.trellis;
    if (!meta) return [{ type: "plain", id: keyOf(task), task, tasks: [task], ...taskStatus(task) }];
    const id = ownerOf({ task, meta });
    const own = index.byNode.get(id) ?? [];
    const { strategy, parent } = own[0]?.meta ?? {};
    if (strategy && parent === undefined) return proofStep({ task, meta }, own);
    // The workers of a Solve have no author, and so stand at the top as the root of a Trellis does.
    if ((parent !== undefined && !strategy) || own[0]?.task !== task) return [];
    return [nodeView({ id, name: strategy ? meta.node : meta.key }, meta, index)];
  });
  const all: StepView[] = [];
  for (const step of top) collect(step, all);
  return { top, all, ...outcomesOf(run, all, tasks.at(-1)) };
}
