// Turns the run's tree into the cards and frames that the graph and the timeline draw.

import type { AgentNode } from "@espalier/trellis-ir";
import type { TaskView } from "@espalier/trellis-runtime";
import {
  keyOf,
  type NodeView,
  type ProgramView,
  type RunTree,
  roundWords,
  type StepView,
  settlementOf,
  type TurnStep,
} from "@espalier/trellis-runtime/projection";
import { joined, spaced } from "./format.js";
import { type Block, type Group, type Step, stepsIn } from "./step.js";

export function turnName({ meta: { phase, generation } }: TurnStep): string {
  return `generation ${generation}${phase === "repair" ? ", repair" : ""}`;
}

function namingOf(view: StepView): Pick<Step, "name" | "kind"> {
  switch (view.type) {
    case "plain": {
      const { id, iteration, descriptor, attempts } = view.task;
      const kind = attempts.at(-1)?.agent ?? { agent: "agent", run: "function", runtime: "runtime" }[descriptor.kind];
      return { name: id, kind: joined(kind, iteration > 0 && `iteration ${iteration}`) };
    }
    case "node":
      return { name: view.name, kind: joined(view.role, spaced(view.work)) };
    case "turn":
      return { name: view.meta.node, kind: joined(view.meta.role, turnName(view)) };
    case "check":
      return { name: "Checks", kind: view.round ? roundWords(view.round) : "run by the runtime" };
    case "review":
      return { name: "Review", kind: joined(view.meta.role, "of the result") };
    case "verdict":
      return { name: "Proof", kind: "the runtime's verdict" };
    case "outcome":
      return { name: "Outcome", kind: view.meta.strategy ? view.meta.key : "final" };
  }
}

function stepOf(view: StepView, assignment?: AgentNode): Step {
  const { id, tone, words, tasks } = view;
  const isCode = view.type === "outcome" || (view.type === "node" && settlementOf(tasks.at(-1)));
  return { shape: "step", id, view, tasks, assignment, tone, words: isCode ? spaced(words) : words, ...namingOf(view) };
}

/** A nested author ends with a card for its settlement, as a root does with one for its outcome. */
function authorBlocks(node: NodeView): Block[] {
  const { steps, assignment, tasks } = node;
  const blocks = steps.flatMap((step): Block[] => {
    if (step.type !== "turn") return [stepOf(step)];
    return [stepOf(step, assignment), ...(step.program ? [programBlock(step.program, `${step.id} program`)] : [])];
  });
  const settled = tasks.slice(-1).filter(settlementOf);
  if (settled.length === 0) return blocks;
  return [...blocks, { ...stepOf(node, assignment), id: `${node.id} settlement`, kind: "settlement", tasks: settled }];
}

function programBlock(program: ProgramView, id: string): Block {
  if (program.type !== "node") {
    return {
      shape: program.type,
      id,
      label: program.maxConcurrency ? `In parallel, ${program.maxConcurrency} at once` : "In parallel",
      children: program.members.map((member, at) => programBlock(member, `${id}.${at}`)),
    };
  }
  const step = stepOf(program, program.assignment);
  if (program.steps.length === 0) return step;
  return { shape: "author", id: step.id, label: joined(step.name, step.kind), children: authorBlocks(program) };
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

/** A worker of a Solve is one card, which the steps of its own proof follow. */
function workerBlocks(node: NodeView): Block[] {
  const proving = new Set(node.steps.flatMap(({ tasks }) => tasks));
  return [
    { ...stepOf(node), tasks: node.tasks.filter((task) => !proving.has(task)) },
    ...node.steps.map((step) => stepOf(step)),
  ];
}

export const isTrellisRoot = (view: StepView): boolean =>
  view.type === "node" && !view.tasks[0]?.descriptor.meta.trellis?.strategy;

export function flowOf({ top }: RunTree): Group {
  const items = top.map((view) => {
    const block: Block =
      view.type === "node"
        ? {
            shape: "sequence",
            id: `${view.id} trellis`,
            children: isTrellisRoot(view) ? authorBlocks(view) : workerBlocks(view),
          }
        : stepOf(view);
    return { block, tasks: view.tasks };
  });
  return { shape: "sequence", id: "run", children: stages(items) };
}

/** The card that holds a task. */
export function stepWith(tree: RunTree, task: Pick<TaskView, "id" | "iteration">): Step | undefined {
  const key = keyOf(task);
  return stepsIn(flowOf(tree)).find(({ step }) => step.tasks.some((own) => keyOf(own) === key))?.step;
}
