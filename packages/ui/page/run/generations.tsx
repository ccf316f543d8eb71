import type { Reading } from "@espalier/trellis-ir";
import type { RunTree, TurnStep } from "@espalier/trellis-runtime/projection";
import type { ReactNode } from "react";
import { turnName } from "../model/flow.js";
import { joined } from "../model/format.js";
import { Badge, Empty, Fold, numbered, Verbatim } from "../parts.js";
import { hrefOf } from "../route.js";
import { Program } from "./program.js";

export function Diagnostics({ reading }: { reading: Extract<Reading, { ok: false }> }): ReactNode {
  return (
    <>
      {numbered(reading.diagnostics).map(([key, { code, path, message, fix }]) => (
        <div key={key} className="notice bad stack tight">
          <p>
            <code>{code}</code> {path && <small className="mono">{path}</small>}
          </p>
          <p className="prose">
            {message} {fix}
          </p>
        </div>
      ))}
      <Fold title="The rejected reply. None of it ran">
        <Verbatim>{reading.raw}</Verbatim>
      </Fold>
    </>
  );
}

export function TurnReading({ turn: { reading, approval, program } }: { turn: TurnStep }): ReactNode {
  if (!reading) return null;
  if (!reading.ok) return <Diagnostics reading={reading} />;
  const { outcome, notes } = reading.reply;
  return (
    <>
      <p className="prose">{outcome.tag === "subworkflow" ? outcome.rationale : outcome.summary}</p>
      {approval?.decision?.reason && <p className="prose">Your reason: {approval.decision.reason}</p>}
      {outcome.tag === "subworkflow" && (
        <Fold title={program ? "The program" : "The program. None of it ran"}>
          <Program node={outcome.root} />
        </Fold>
      )}
      {notes && (
        <Fold title="Its notes">
          <p className="prose">{notes}</p>
        </Fold>
      )}
    </>
  );
}

export function Generations({ runId, tree }: { runId: string; tree: RunTree }): ReactNode {
  const turns = tree.all.filter((step) => step.type === "turn");
  if (turns.length === 0) return <Empty>No author has had a turn.</Empty>;
  return (
    <ol className="stack padded">
      {turns.map((turn) => {
        const { node, role, depth, fuel } = turn.meta;
        const { id } = turn;
        return (
          <li key={id} className="panel stack tight" style={{ marginLeft: depth * 24 }}>
            <div className="row">
              <a href={hrefOf({ run: runId, step: id })}>
                <strong>
                  {node}, {turnName(turn)}
                </strong>
              </a>
              <small className="grow">
                {joined(role, fuel ? `fuel ${fuel.remaining} left of ${fuel.allocated}` : "fuel not persisted")}
              </small>
              <Badge tone={turn.tone} words={turn.words} />
            </div>
            <TurnReading turn={turn} />
          </li>
        );
      })}
    </ol>
  );
}
