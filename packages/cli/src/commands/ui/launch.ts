import { newRunId } from "@espalier/trellis-runtime/internal";
import type { LaunchActions } from "@espalier/ui";
import { budgetFlags, type CommandOptions, flags, reportOf, startRun } from "./command.js";

export function launchActions(options: CommandOptions): Required<LaunchActions> {
  const { workflow, toWorkers, uncommitted } = options;
  return {
    solve({ prompt, budget }) {
      const given = [...flags({ detach: toWorkers, uncommitted }), ...budgetFlags(budget)];
      return startRun((naming) => ["run", naming, "--file=-", ...given], { ...options, stdin: prompt });
    },
    async enqueue({ prompt, budget }) {
      const runId = newRunId();
      const args = ["queue", "add", "--file=-", ...flags({ "run-id": runId, uncommitted }), ...budgetFlags(budget)];
      // The journal has the run before its files are saved, which can still fail.
      await reportOf(args, { ...options, stdin: prompt });
      return runId;
    },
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
