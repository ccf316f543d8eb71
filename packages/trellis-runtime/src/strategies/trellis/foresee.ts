import { type Assignment, nodeKey } from "@espalier/trellis-ir";
import type { Enclosing } from "../../engine/branch-state.js";
import type { TaskDescriptor } from "../../journal/events.js";
import { proofTasks } from "../../verify/tasks.js";
import { isReviewed } from "../../verify/terms.js";
import { describeTask, type PlacedNode, placeRoot, type TaskPlace } from "./node.js";
import { proofRoot } from "./root-proof.js";
import type { TrellisSettings } from "./settings.js";

/** The tasks that a Trellis is sure to have, and one of each kind that its author may add, with `*` for a node's id. */
export function foreseeTasks(
  settings: TrellisSettings,
  enclosing: Enclosing,
): { descriptor: TaskDescriptor; agents?: string[]; conditional?: true }[] {
  const root = placeRoot(settings, enclosing);
  const assignment: Assignment = { id: "*", role: "luna", work: "execute", goal: "", acceptance: [] };
  const worker: PlacedNode = {
    ...root,
    key: nodeKey({ author: root.key, generation: 0, node: "*" }),
    parent: root.key,
    depth: 1,
    assignment,
  };
  const task = (placed: PlacedNode, place: TaskPlace, conditional?: true) => {
    const calls = ["initial", "continuation", "worker"].includes(place.phase);
    const descriptor: TaskDescriptor = {
      ...describeTask({ settings, enclosing }, placed, place),
      kind: calls ? "agent" : "runtime",
    };
    return {
      descriptor,
      agents: calls && placed === root ? settings.agents[settings.role].map(({ id }) => id) : undefined,
      conditional,
    };
  };
  const review = proofTasks(proofRoot({ settings, enclosing }, root, 1)).review("terra");
  const checked = settings.checks.length > 0;
  const fuel = { allocated: root.fuel, remaining: root.fuel - 1 };
  return [
    ...(checked ? [task(root, { phase: "check", step: "baseline" })] : []),
    task(root, { phase: "initial", step: "author", generation: 0, fuel }),
    task(root, { phase: "validation", generation: 0, fuel }),
    task(worker, { phase: "worker" }, true),
    task(worker, { phase: "settlement" }, true),
    ...(checked ? [task(root, { phase: "check", generation: 0 }, true)] : []),
    task(root, { phase: "continuation", step: "author", generation: 1 }, true),
    ...(isReviewed(settings)
      ? [{ descriptor: { ...review, kind: "agent" as const }, conditional: true as const }]
      : []),
    task(root, { phase: "final" }),
  ];
}
