import { type ReactNode, useEffect, useRef, useState } from "react";
import type { Steered } from "../../src/steering-wire.js";
import type { RunState } from "../live-run.js";
import { forPage } from "../model/wording.js";
import { Problem } from "../parts.js";

/** One without `words` is a refusal: nothing was done. */
interface Result extends Steered {
  runId: string;
  words?: string;
}

const listeners = new Set<(result: Result) => void>();

/** Shows what came of an action, in place of the result before. */
export function announce(result: Result): void {
  for (const show of listeners) show(result);
}

/** A result holds until the run is next resumed, and a problem only until the run next ends. */
function holds({ seq, problem }: Result, { events }: RunState): boolean {
  return !events.slice(seq).some(({ type }) => type === "run.resumed" || (problem && type === "run.ended"));
}

function sequelOf({ seq, resumed }: Result, { run, events }: RunState): string | false {
  if (!resumed) return false;
  if (run.queued) return "The run waits for a worker.";
  if (events.length < seq || run.status === "running") return "The run is resumed.";
  return run.status === "succeeded"
    ? "The run was resumed, and has succeeded."
    : "The run was resumed, and has stopped again for the reason above.";
}

/** It takes the focus, since the control that was used has often gone. A refusal leaves the focus in the form. */
export function ActionResult({ state }: { state: RunState }): ReactNode {
  const [latest, show] = useState<Result>();
  const element = useRef<HTMLDivElement>(null);
  useEffect(() => {
    listeners.add(show);
    return () => void listeners.delete(show);
  }, []);
  useEffect(() => {
    if (latest?.words !== undefined) element.current?.focus();
  }, [latest]);
  const result = latest?.runId === state.run.runId && holds(latest, state) ? latest : undefined;
  const { words, problem } = result ?? {};
  return (
    <div ref={element} tabIndex={-1} className={result ? "action-result" : "unseen"}>
      {problem ? (
        <Problem>{`${words ? `${words} But the run did not resume. ` : ""}${forPage(problem)}`}</Problem>
      ) : (
        <p role="status" className="notice waiting" hidden={!result}>
          {result && [words, sequelOf(result, state)].filter(Boolean).join(" ")}
        </p>
      )}
    </div>
  );
}
