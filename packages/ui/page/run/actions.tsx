import type { RunStatus, RunView } from "@espalier/trellis-runtime";
import { adviceFor, type RunTree } from "@espalier/trellis-runtime/projection";
import { type ReactNode, useState } from "react";
import type { Steered } from "../../src/steering-wire.js";
import type { TrialStanding } from "../../src/wire.js";
import { post, runPath } from "../api.js";
import { Confirm } from "../parts.js";
import { announce } from "./action-result.js";
import { experimentOf } from "./trial.js";

type DialogProps = { run: RunView; close(): void };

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

function Cancel({ run: { runId }, close }: DialogProps): ReactNode {
  async function submit(): Promise<void> {
    const { status, ...steered } = await post<Steered & { status: RunStatus }>(runPath(runId, "cancel"));
    const words =
      status === "cancelled"
        ? "The run is cancelled, and none of its agents is running."
        : `The run had already ${status}.`;
    announce({ runId, words, ...steered });
  }
  return (
    <Confirm title="Cancel this run?" verb="Cancel the run" danger submit={submit} close={close}>
      <p className="muted">Its agents are stopped. What is merged stays on its branch, and you can resume it later.</p>
    </Confirm>
  );
}

export function RunActions({ run, tree, doubt }: { run: RunView; tree: RunTree } & TrialStanding): ReactNode {
  const [open, setOpen] = useState<"Cancel" | "Apply">();
  const [report, setReport] = useState<string>();
  const { status, head } = run;
  // A trial goes on only with its experiment, and its change is offered only if that counts it as a success.
  const isTrial = experimentOf(run) !== undefined;
  const offered = {
    Cancel: adviceFor(run, tree).actions.some(({ type }) => type === "cancel"),
    Apply: status !== "running" && head !== undefined && (!isTrial || (status === "succeeded" && !doubt)),
  };
  const close = (): void => setOpen(undefined);
  return (
    <>
      <div className="row end actions">
        {(["Cancel", "Apply"] as const)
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
      {open === "Apply" && <Apply run={run} close={close} applied={setReport} />}
      {open === "Cancel" && <Cancel run={run} close={close} />}
    </>
  );
}
