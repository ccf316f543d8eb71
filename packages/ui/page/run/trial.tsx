import type { RunView } from "@espalier/trellis-runtime";
import { experimentOfTrial } from "@espalier/trellis-runtime/projection";
import type { ReactNode } from "react";
import type { TrialStanding } from "../../src/wire.js";
import { runPath, useGet } from "../api.js";
import { toneOfRun } from "../model/step.js";
import { hrefOf } from "../route.js";

type Shown = (doubt: TrialStanding["doubt"]) => ReactNode;

/** Until the server has answered, the trial is not shown as a success. */
function Scored({ runId, children }: { runId: string; children: Shown }): ReactNode {
  const { data } = useGet<TrialStanding>(runPath(runId, "trial"), { everyMs: 3000 });
  return children(data ? data.doubt : { words: "ended", failed: false });
}

/** Gives its children what the experiment holds against a trial whose run succeeded. Other runs have no doubt. */
export function WithDoubt({ run, children }: { run: RunView; children: Shown }): ReactNode {
  if (run.status !== "succeeded" || !experimentOfTrial(run)) return children(undefined);
  return (
    <Scored key={run.runId} runId={run.runId}>
      {children}
    </Scored>
  );
}

export function TrialNotice({ run, doubt }: { run: RunView } & TrialStanding): ReactNode {
  const experiment = experimentOfTrial(run);
  if (!experiment) return null;
  return (
    <p className={doubt?.failed ? `notice ${toneOfRun(run.status, doubt)} prose` : "muted"}>
      {doubt?.failed && `The run reported success, but its result ${doubt.words}. `}
      This is a trial of <a href={hrefOf({ page: "experiments", experiment })}>the experiment {experiment}</a>.
    </p>
  );
}
