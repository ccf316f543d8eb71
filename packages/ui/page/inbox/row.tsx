import { cost, count } from "@espalier/trellis-runtime/projection";
import { memo, type ReactNode } from "react";
import type { InboxRow } from "../../src/inbox/wire.js";
import { dateTime, joined } from "../model/format.js";
import { forPage } from "../model/wording.js";
import { Badge, Mark, Size } from "../parts.js";
import { hrefOf } from "../route.js";

function noteOf({ asks, why, resetsAt }: InboxRow): string {
  return [asks, why && forPage(why), resetsAt && `The quota returns ${dateTime(resetsAt)}.`].filter(Boolean).join(" ");
}

function RowOf({ row }: { row: InboxRow }): ReactNode {
  const { runId, title, tone, words, workflow, isExperiment, startedAt, proof, size, spend } = row;
  const note = noteOf(row);
  const kind = workflow !== "solve" && !title.startsWith(workflow) && workflow;
  return (
    <li className="inbox-row">
      <Mark tone={tone} />
      <div>
        <a href={hrefOf(isExperiment ? { page: "experiments", experiment: runId } : { run: runId })} data-run={runId}>
          {title}
        </a>
        {note && <p>{note}</p>}
        <small>{joined(words, dateTime(startedAt), kind, runId)}</small>
      </div>
      <div className="figures">
        <span title={proof && "The level of its proof"}>
          {proof && <Badge tone={proof.tone} words={proof.words === "failed" ? "not proven" : proof.words} />}
        </span>
        <span>
          {size && (
            <>
              {count(size.files, "file")} <Size {...size} />
            </>
          )}
        </span>
        <span>{spend && cost(spend)}</span>
      </div>
    </li>
  );
}

/** While one run works, each poll gives new objects for all. */
export const Row = memo(RowOf, (one, other) => JSON.stringify(one) === JSON.stringify(other));
