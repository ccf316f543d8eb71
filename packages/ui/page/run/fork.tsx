import type { TaskView } from "@espalier/trellis-runtime";
import { experimentOf, whyForkCannotHelp } from "@espalier/trellis-runtime/projection";
import { type ReactNode, useState } from "react";
import { post, runPath } from "../api.js";
import type { RunState } from "../live-run.js";
import { stepWith } from "../model/flow.js";
import { budgetIn } from "../model/launch-input.js";
import { labelOf } from "../model/step.js";
import { BudgetFields, Confirm, Field } from "../parts.js";
import { go } from "../route.js";
import { AcceptChanges } from "./resume.js";

interface Point {
  state: RunState;
  at: Pick<TaskView, "id" | "iteration">;
}

export function Fork({ state, at, close }: Point & { close(): void }): ReactNode {
  const { runId, budget = {} } = state.run;
  const step = stepWith(state.tree, at);
  const isHeard = whyForkCannotHelp(state, at, { note: "" }) === undefined;
  async function submit(form: FormData): Promise<void> {
    const fork = await post<{ runId: string }>(runPath(runId, "fork"), {
      at: at.id,
      iteration: at.iteration,
      note: String(form.get("note") ?? "").trim() || undefined,
      budget: budgetIn(form),
      acceptChanges: form.has("acceptChanges"),
    });
    go({ run: fork.runId });
  }
  return (
    <Confirm title="Fork this run" verb="Start the fork" keep={`fork:${runId}`} submit={submit} close={close}>
      <p className="muted">
        A new run keeps the results and files from before <strong>{step ? labelOf(step) : at.id}</strong>, and runs the
        rest afresh. This run is untouched.
        {!isHeard && " No agent is called from there on. To give a note, fork at an earlier step."}
      </p>
      {isHeard && (
        <Field label="A note for its agents (optional)">
          <textarea name="note" rows={3} />
        </Field>
      )}
      <fieldset>
        <legend>A budget for the fork (optional)</legend>
        <BudgetFields unset={budget} />
      </fieldset>
      <AcceptChanges />
    </Confirm>
  );
}

/** It is offered only where a fork could end in another way. */
export function ForkHere({ state, at, opened }: Point & { opened(): void }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const { run } = state;
  function open(): void {
    opened();
    setOpen(true);
  }
  return (
    <>
      {!run.discarded && !experimentOf(run) && !whyForkCannotHelp(state, at) && (
        <button type="button" onClick={open}>
          Fork here…
        </button>
      )}
      {isOpen && <Fork state={state} at={at} close={() => setOpen(false)} />}
    </>
  );
}
