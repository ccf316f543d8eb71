import type { RunView } from "@espalier/trellis-runtime";
import type { ReactNode } from "react";
import { type Origin, originOf } from "../../src/origin.js";
import type { Relative } from "../../src/review-wire.js";
import { runPath, useGet } from "../api.js";
import { runTones } from "../model/step.js";
import { Fold, Mark } from "../parts.js";
import { hrefOf } from "../route.js";

const mostLinks = 4;

/** Each is followed by the id of the earlier run, or of the later one. */
export const kinship: Record<Origin["kind"], { earlier: string; later: string }> = {
  fork: { earlier: "Forked from", later: "Forked as" },
  revision: { earlier: "Revision of", later: "Revised in" },
  recheck: { earlier: "Recheck of", later: "Rechecked in" },
};

export const useFamily = (runId: string): Relative[] =>
  useGet<Relative[]>(runPath(runId, "family"), { everyMs: 5000 }).data ?? [];

/** Links to the run that this one grew from, and to those that grew from it. */
export function FamilyLinks({ run, family }: { run: RunView; family: readonly Relative[] }): ReactNode {
  const { forkedFrom } = run;
  const origin = originOf(run);
  const later = family.flatMap(({ runId, status, origin: from }) =>
    from?.runId === run.runId ? (
      <a key={runId} className="relative" href={hrefOf({ run: runId })}>
        <Mark tone={runTones[status]} />
        {kinship[from.kind].later} {runId} ({status})
      </a>
    ) : (
      []
    ),
  );
  if (!origin && later.length === 0) return null;
  return (
    <nav aria-label="Related runs" className="row small family">
      {origin && (
        <a href={hrefOf({ run: origin.runId })}>
          {kinship[origin.kind].earlier} {origin.runId}
          {forkedFrom && ` at ${forkedFrom.at}`}
        </a>
      )}
      {later.slice(-mostLinks)}
      {later.length > mostLinks && <Fold title={`${later.length - mostLinks} more`}>{later.slice(0, -mostLinks)}</Fold>}
    </nav>
  );
}
