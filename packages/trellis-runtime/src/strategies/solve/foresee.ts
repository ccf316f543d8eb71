import type { Enclosing } from "../../engine/branch-state.js";
import type { TaskDescriptor } from "../../journal/events.js";
import { describeStep, proofTasks } from "../../verify/tasks.js";
import { isReviewed } from "../../verify/terms.js";
import { foreseeTasks } from "../trellis/foresee.js";
import { describeTask, metaOf } from "../trellis/node.js";
import { asPlan, asTrellis, rootOf, type SolveSettings, workersOf } from "./settings.js";
import { placeSolver } from "./solver.js";

type Foreseen = ReturnType<typeof foreseeTasks>[number];

const task = (kind: TaskDescriptor["kind"], descriptor: Omit<TaskDescriptor, "kind">): Foreseen => ({
  descriptor: { ...descriptor, kind },
});

/** The first try of each rung. All that follows the first rung's calls depends on how those end. */
export function foreseeSolve(
  settings: SolveSettings,
  { place, enclosing }: { place: string; enclosing: Enclosing },
): Foreseen[] {
  const solve = { settings: asTrellis(settings, place), enclosing, strategy: "solve" as const };
  const root = rootOf(solve.settings, enclosing);
  const maybe = (one: Foreseen): Foreseen => ({ ...one, conditional: true });
  const rungs = settings.ladder.flatMap((role, rung) => {
    const tasks =
      role === "plan"
        ? foreseeTasks(asPlan(solve.settings), enclosing).slice(1)
        : workersOf(settings, { role, rung }).flatMap((worker) => {
            const placed = placeSolver(solve, { ...worker, role, rung, tried: [], inputs: [] });
            const proof = proofTasks(metaOf(solve, placed));
            const call = task("agent", describeTask(solve, placed, { phase: "worker" }));
            return [
              { ...call, agents: worker.agent.map(({ id }) => id) },
              maybe(task("runtime", proof.check("result-check"))),
              ...(isReviewed(settings) ? [maybe(task("agent", proof.review("terra")))] : []),
            ];
          });
    return rung === 0 ? tasks : tasks.map(maybe);
  });
  const final = maybe(task("runtime", describeStep(root, "final", { phase: "final" })));
  return [
    task("runtime", proofTasks(root).check("baseline")),
    ...rungs,
    ...(settings.ladder[0] === "plan" ? [] : [final]),
  ];
}
