import type { LaunchActions } from "@espalier/ui";
import { budgetFlags, type CommandOptions, flags, startRun } from "./command.js";

export function launchActions(options: CommandOptions): LaunchActions {
  const { workflow, toWorkers, uncommitted } = options;
  return {
    launch({ input, maxConcurrency, budget, approvePlans }) {
      const given = [
        ...flags({ "max-concurrency": maxConcurrency, "approve-plans": approvePlans, detach: toWorkers, uncommitted }),
        ...budgetFlags(budget),
      ];
      return startRun((naming) => ["workflow", "run", naming, "--input=-", ...given, "--", workflow], {
        ...options,
        stdin: JSON.stringify(input),
      });
    },
  };
}
