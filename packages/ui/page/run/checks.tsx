import type { CheckResult } from "@espalier/trellis-ir";
import type { TaskView } from "@espalier/trellis-runtime";
import { checkRoundOf, keyOf } from "@espalier/trellis-runtime/projection";
import type { ReactNode } from "react";
import { roundNames } from "../model/flow.js";
import { Badge, Empty, Fold, numbered, Verbatim } from "../parts.js";

const colourCodes = new RegExp(`${"\u001b"}\\[[\\d;]*[A-Za-z]`, "g");

export function CheckResults({ checks, open }: { checks: readonly CheckResult[]; open?: boolean }): ReactNode {
  return numbered(checks).map(([key, { command, passed, exitCode, output }]) => {
    const words = passed ? "passed" : exitCode === null ? "ended early" : `failed, exit ${exitCode}`;
    const title = (
      <>
        <code>{command}</code>
        <Badge tone={passed ? "good" : "bad"} words={words} />
      </>
    );
    return (
      <Fold key={key} title={title} open={open ?? !passed}>
        {output.trim() ? (
          <Verbatim>{output.replace(colourCodes, "").trim()}</Verbatim>
        ) : (
          <small>It printed nothing.</small>
        )}
      </Fold>
    );
  });
}

export function Checks({ tasks }: { tasks: readonly TaskView[] }): ReactNode {
  const rounds = tasks.flatMap((task) => {
    const round = task.status !== "discarded" && checkRoundOf(task);
    return round ? { ...round, key: keyOf(task) } : [];
  });
  if (rounds.length === 0) return <Empty>No check has run.</Empty>;
  return (
    <ul className="stack padded">
      {numbered(rounds)
        .toReversed()
        .map(([index, { key, on, checks }]) => (
          <li key={key} className="panel stack tight">
            <h3>
              Round {index + 1}, {roundNames[on]}
            </h3>
            <CheckResults checks={checks} open={index === rounds.length - 1} />
          </li>
        ))}
    </ul>
  );
}
