import type { CheckSummary } from "@espalier/proof";
import {
  type CheckRound,
  checkTone,
  type RunTree,
  roundWords,
  summarizeCheck,
  testCounts,
} from "@espalier/trellis-runtime/projection";
import type { ReactNode } from "react";
import { joined, uncoloured } from "../model/format.js";
import { forPage } from "../model/wording.js";
import { Badge, Empty, Fold, numbered, Verbatim } from "../parts.js";
import { Tests } from "./proof.js";

function Output({ output }: { output: string }): ReactNode {
  return output.trim() ? <Verbatim>{uncoloured(output).trim()}</Verbatim> : <small>It printed nothing.</small>;
}

interface ResultsProps {
  checks: readonly CheckSummary[];
  on?: CheckRound["on"];
  /** Default: the checks that failed are open. */
  open?: boolean;
}

/** Failing tests come first, by name. What the check printed is then one step further away. */
export function CheckResults({ checks, on = "result", open }: ResultsProps): ReactNode {
  return numbered(checks).map(([key, check]) => {
    const { command, passed, exitCode, output, tests, failures = [] } = check;
    const words = passed ? "passed" : exitCode === null ? "ended early" : `failed, exit ${exitCode}`;
    const title = (
      <>
        <code>{command}</code>
        <Badge tone={checkTone(on, passed)} words={joined(words, testCounts(check))} />
      </>
    );
    return (
      <Fold key={key} title={title} open={open ?? !passed}>
        {failures.length === 0 ? (
          <Output output={output} />
        ) : (
          <>
            <Tests tests={failures} total={tests?.failed} />
            <Fold title="What it printed">
              <Output output={output} />
            </Fold>
          </>
        )}
      </Fold>
    );
  });
}

export function Round({ round, open }: { round: CheckRound; open: boolean }): ReactNode {
  return (
    <>
      {round.notice && <p className="notice doubtful prose">{forPage(round.notice)}</p>}
      {round.on === "new_tests" && <small>A new test that fails here notices the change.</small>}
      <CheckResults checks={round.checks.map(summarizeCheck)} on={round.on} open={open} />
    </>
  );
}

export function Checks({ tree }: { tree: RunTree }): ReactNode {
  const rounds = tree.all.flatMap((step) =>
    step.type === "check" && step.round ? { ...step.round, id: step.id } : [],
  );
  if (rounds.length === 0) return <Empty>No check has run.</Empty>;
  return (
    <ul className="stack padded">
      {numbered(rounds)
        .toReversed()
        .map(([index, round]) => (
          <li key={round.id} className="panel stack tight">
            <h3>
              Check round {index + 1}, {roundWords(round)}
            </h3>
            <Round round={round} open={index === rounds.length - 1} />
          </li>
        ))}
    </ul>
  );
}
