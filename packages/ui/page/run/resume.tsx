import type { RunView } from "@espalier/trellis-runtime";
import type { Funding, ResumeAction } from "@espalier/trellis-runtime/projection";
import type { ReactNode } from "react";
import type { Steered } from "../../src/steering-wire.js";
import { post, runPath } from "../api.js";
import { budgetIn } from "../model/launch-input.js";
import { acceptLabel } from "../model/wording.js";
import { BudgetFields, Confirm, Field } from "../parts.js";
import { announce } from "./action-result.js";

export function AcceptChanges(): ReactNode {
  return (
    <label className="accept-changes">
      <input type="checkbox" name="acceptChanges" />
      {acceptLabel}
    </label>
  );
}

export function RaisedBudget({ run, funding }: { run: RunView; funding: Funding }): ReactNode {
  const { budget, needs } = funding;
  const legend =
    needs === "budget"
      ? "It needs a higher budget for the whole run"
      : budget
        ? "Its budget is nearly spent. A higher one for the whole run"
        : "A new budget for the whole run (optional)";
  return (
    <fieldset className="raised-budget">
      <legend>{legend}</legend>
      <BudgetFields unset={run.budget ?? {}} preset={budget} />
    </fieldset>
  );
}

/** One dialog serves all the ways to resume that are offered. */
export function Resume({ run, offers, close }: { run: RunView; offers: ResumeAction[]; close(): void }): ReactNode {
  const { runId } = run;
  const asksOfEffects = offers.some(({ unknownEffects }) => unknownEffects);
  async function submit(form: FormData): Promise<void> {
    if (asksOfEffects && !form.get("unknownEffects"))
      throw new Error("Choose whether the tool calls that were cut short happened.");
    const steered = await post<Steered>(runPath(runId, "resume"), {
      budget: budgetIn(form),
      acceptChanges: form.has("acceptChanges"),
      unknownEffects: form.get("unknownEffects") || undefined,
    });
    announce({ runId, words: "", ...steered });
  }
  return (
    <Confirm
      title="Resume this run"
      verb="Resume the run"
      keep={`resume:${runId}:${run.updatedAt}`}
      submit={submit}
      close={close}
    >
      <p className="muted">Finished tasks come from the journal, and are not paid for again.</p>
      <RaisedBudget run={run} funding={offers[0] ?? {}} />
      {asksOfEffects && (
        <Field label="The tool calls that were cut short">
          <select name="unknownEffects" aria-required defaultValue="">
            <option value="">Choose</option>
            <option value="happened">Happened: do not repeat them</option>
            <option value="did-not-happen">Did not happen: they may be tried again</option>
          </select>
        </Field>
      )}
      <AcceptChanges />
    </Confirm>
  );
}
