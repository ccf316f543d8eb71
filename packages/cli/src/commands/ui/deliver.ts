import { readRun } from "@espalier/trellis-runtime";
import type { DeliveryActions } from "@espalier/ui";
import { type CommandOptions, flags, reportOf, startRun } from "./command.js";

function allowanceFlags(given: { allowFailing: boolean; allowTestChanges: boolean }): string[] {
  return flags({ "allow-failing": given.allowFailing, "allow-test-changes": given.allowTestChanges });
}

export function deliveryActions(options: CommandOptions): Required<DeliveryActions> {
  return {
    apply: (runId, { force }) => reportOf(["apply", ...flags({ force }), "--", runId], options),
    discard: (runId) => reportOf(["discard", "--", runId], options),
    async openPullRequest(runId, { draft, allowCiChanges }) {
      const given = flags({ draft, "allow-ci-changes": allowCiChanges });
      const printed = await reportOf(["pr", ...given, "--", runId], options);
      // What the command printed may begin with the whole progress of a new proof.
      const { pull } = (await readRun(options.journal, runId)).run;
      return pull ? `The ${pull.draft ? "draft " : ""}pull request holds the change, on ${pull.branch}.` : printed;
    },
    recheck(runId, { onto, review, require, ...allowances }) {
      const given = [...allowanceFlags(allowances), ...flags({ onto, "no-review": !review, require })];
      return startRun((naming) => ["recheck", naming, ...given, "--", runId], options);
    },
    revise: (runId, request) =>
      startRun((naming) => ["revise", naming, "--file=-", ...allowanceFlags(request), "--", runId], {
        ...options,
        stdin: request.feedback,
      }),
  };
}
