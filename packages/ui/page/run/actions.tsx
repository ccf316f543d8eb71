import type { RunView, TaskView } from "@espalier/trellis-runtime";
import { type RunTree, whyResumeCannotHelp } from "@espalier/trellis-runtime/projection";
import { type ReactNode, useState } from "react";
import type { TrialStanding } from "../../src/wire.js";
import { post, runPath } from "../api.js";
import { budgetIn } from "../model/launch-input.js";
import { acceptLabel } from "../model/wording.js";
import { BudgetFields, Confirm, Field } from "../parts.js";
import { go } from "../route.js";
import { experimentOf } from "./trial.js";

type DialogProps = { run: RunView; close(): void };

function AcceptChanges(): ReactNode {
  return (
    <label className="row">
      <input type="checkbox" name="acceptChanges" />
      {acceptLabel}
    </label>
  );
}

function Resume({ run, tree, close }: DialogProps & { tree: RunTree }): ReactNode {
  const advice = whyResumeCannotHelp(run, tree);
  const submit = (form: FormData): Promise<unknown> =>
    post(runPath(run.runId, "resume"), {
      budget: budgetIn(form),
      acceptChanges: form.has("acceptChanges"),
      unknownEffects: form.get("unknownEffects") || undefined,
    });
  return (
    <Confirm title="Resume this run" verb="Resume the run" submit={submit} close={close}>
      <p className="muted">Finished tasks come from the journal, and are not paid for again.</p>
      {advice && <p className="notice doubtful prose">{advice}</p>}
      <fieldset>
        <legend>A new budget for the whole run</legend>
        <BudgetFields unset={run.budget ?? {}} />
      </fieldset>
      {run.error?.code === "effect_unknown" && (
        <Field label="The tool calls that were cut short">
          <select name="unknownEffects" required defaultValue="">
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

function Apply({ run, close, applied }: DialogProps & { applied(report: string): void }): ReactNode {
  async function submit(form: FormData): Promise<void> {
    applied((await post<{ report: string }>(runPath(run.runId, "apply"), { force: form.has("force") })).report);
  }
  return (
    <Confirm title="Apply the change" verb="Apply to my files" submit={submit} close={close}>
      <p className="muted">
        It is merged into your files. Nothing is staged or committed, and a conflict changes nothing.
      </p>
      {run.status !== "succeeded" && (
        <label className="row">
          <input type="checkbox" name="force" required />
          Take it although it is not proven
        </label>
      )}
    </Confirm>
  );
}

export function RunActions({ run, tree, doubt }: { run: RunView; tree: RunTree } & TrialStanding): ReactNode {
  const [open, setOpen] = useState<"Cancel" | "Resume" | "Apply">();
  const [report, setReport] = useState<string>();
  const { runId, status, head, error, approvals } = run;
  const undecided = error?.code === "approval_needed" && approvals.every(({ decision }) => !decision);
  // A trial goes on only with its experiment, and its change is offered only if that counts it as a success.
  const isTrial = experimentOf(run) !== undefined;
  const offered = {
    Cancel: status === "running" || status === "paused" || status === "interrupted",
    Resume: status !== "running" && status !== "succeeded" && !undecided && !isTrial,
    Apply: status !== "running" && head !== undefined && (!isTrial || (status === "succeeded" && !doubt)),
  };
  const close = (): void => setOpen(undefined);
  return (
    <>
      <div className="row end actions">
        {(["Cancel", "Resume", "Apply"] as const)
          .filter((name) => offered[name])
          .map((name) => (
            <button
              key={name}
              type="button"
              className={status === "succeeded" ? "primary" : undefined}
              onClick={() => setOpen(name)}
            >
              {name}…
            </button>
          ))}
      </div>
      {report && (
        <p role="status" className="notice good prose whole">
          {report}
        </p>
      )}
      {open === "Resume" && <Resume run={run} tree={tree} close={close} />}
      {open === "Apply" && <Apply run={run} close={close} applied={setReport} />}
      {open === "Cancel" && (
        <Confirm
          title="Cancel this run?"
          verb="Cancel the run"
          danger
          submit={() => post(runPath(runId, "cancel"))}
          close={close}
        >
          <p className="muted">
            Its agents are stopped. What is merged stays on its branch, and you can resume it later.
          </p>
        </Confirm>
      )}
    </>
  );
}

export function Fork({ runId, at, opened }: { runId: string; at: TaskView; opened(): void }): ReactNode {
  const [open, setOpen] = useState(false);
  async function submit(form: FormData): Promise<void> {
    const note = String(form.get("note")).trim() || undefined;
    const fork = await post<{ runId: string }>(runPath(runId, "fork"), {
      at: at.id,
      iteration: at.iteration,
      note,
      acceptChanges: form.has("acceptChanges"),
    });
    go({ run: fork.runId });
  }
  return (
    <>
      <button
        type="button"
        onClick={() => {
          opened();
          setOpen(true);
        }}
      >
        Fork here…
      </button>
      {open && (
        <Confirm title="Fork this run" verb="Start the fork" submit={submit} close={() => setOpen(false)}>
          <p className="muted">
            A new run keeps the results and files from before <code>{at.id}</code>, and runs the rest afresh. This run
            is untouched.
          </p>
          <Field label="A note for its agents (optional)">
            <textarea name="note" rows={3} />
          </Field>
          <AcceptChanges />
        </Confirm>
      )}
    </>
  );
}
