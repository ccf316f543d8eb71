import type { SteeringActions } from "@espalier/ui";
import { budgetFlags, type CommandOptions, flags, startRun, underWay } from "./command.js";
import { detach } from "./detach.js";

export function steeringActions(options: CommandOptions): SteeringActions {
  const { journal, stateDir, uncommitted } = options;
  return {
    fork(runId, { at, iteration, note, budget, acceptChanges }) {
      const given = [...flags({ at, iteration, note, "accept-changes": acceptChanges }), ...budgetFlags(budget)];
      return startRun((naming) => ["fork", naming, ...given, "--", runId], options);
    },
    async resume(runId, { budget, acceptChanges, unknownEffects }) {
      const events = await journal.read(runId);
      const after = events.length;
      const isDetached = events[0]?.type === "run.started" && events[0].detached !== undefined;
      const given = [
        ...flags({ "accept-changes": acceptChanges, "unknown-effects": unknownEffects, detach: isDetached }),
        ...flags({ uncommitted: isDetached && acceptChanges && uncommitted }),
        ...budgetFlags(budget),
      ];
      await underWay(detach(["resume", ...given, "--", runId], { stateDir }), async () =>
        (await journal.read(runId, { after })).some(({ type }) => type === "run.resumed"),
      );
    },
  };
}
