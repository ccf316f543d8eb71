import type { RunStatus, RunView } from "@espalier/trellis-runtime";
import { adviceFor, type RunTree } from "@espalier/trellis-runtime/projection";
import { type ReactNode, useState } from "react";
import type { Steered } from "../../src/steering-wire.js";
import { post, runPath } from "../api.js";
import { Confirm } from "../parts.js";
import { announce } from "./action-result.js";

type DialogProps = { run: RunView; close(): void };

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

export function RunActions({ run, tree }: { run: RunView; tree: RunTree }): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <div className="row end actions">
      {adviceFor(run, tree).actions.some(({ type }) => type === "cancel") && (
        <button type="button" onClick={() => setOpen(true)}>
          Cancel…
        </button>
      )}
      {open && <Cancel run={run} close={() => setOpen(false)} />}
    </div>
  );
}
