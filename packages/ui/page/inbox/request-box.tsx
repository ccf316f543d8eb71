import { type KeyboardEvent, type ReactNode, useRef, useState } from "react";
import type { Setup } from "../../src/wire.js";
import { post, useAction } from "../api.js";
import { useKept } from "../kept.js";
import { budgetIn } from "../model/launch-input.js";
import { BudgetFields, Field, Form, isSubmitKey, Problem } from "../parts.js";
import { go, hrefOf } from "../route.js";
import { QueueHelp } from "./runs.js";

function submitOnControlEnter(event: KeyboardEvent<HTMLTextAreaElement>): void {
  if (isSubmitKey(event)) event.currentTarget.form?.querySelector<HTMLElement>('[type="submit"]')?.click();
}

/** Its fields stay in the form while it is folded, so its title says whether they hold anything. */
function Budget({ budget, ceiling }: Setup["project"]): ReactNode {
  const [open, setOpen] = useKept("request:budget", false);
  return (
    <details className="budget" open={open} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        Budget <small className="changed">set for this request</small>
      </summary>
      <div className="stack tight folded">
        <BudgetFields unset={budget ?? ceiling ?? {}} />
        {!budget && ceiling && <small>If you give any limit, it takes the place of all three defaults.</small>}
      </div>
    </details>
  );
}

/** Starts a Solve, or queues one. */
export function RequestBox({ setup: { project, offers } }: { setup: Setup }): ReactNode {
  const action = useAction();
  const box = useRef<HTMLTextAreaElement>(null);
  const [queued, setQueued] = useState<string>();
  async function submit(form: FormData): Promise<void> {
    setQueued(undefined);
    const toQueue = form.has("queue");
    const request = { prompt: form.get("prompt"), budget: budgetIn(form) };
    const { runId } = await post<{ runId: string }>(toQueue ? "queue" : "solve", request);
    if (!toQueue) return go({ run: runId });
    setQueued(runId);
    box.current?.focus();
  }
  return (
    <Form action={action} submit={submit} keep="request">
      <Field label="Request">
        <textarea
          ref={box}
          name="prompt"
          readOnly={action.busy}
          rows={7}
          placeholder="Say what should change, as you would in an issue"
          onKeyDown={submitOnControlEnter}
        />
      </Field>
      <Budget {...project} />
      <Problem>{action.error}</Problem>
      <div className="row">
        {offers.includes("solve") && (
          <button type="submit" className="primary">
            Run now
          </button>
        )}
        {offers.includes("enqueue") && (
          <button type="submit" name="queue">
            Add to the queue
          </button>
        )}
        <small role="status">
          {action.busy && "One moment…"}
          {queued && (
            <>
              Queued as <a href={hrefOf({ run: queued })}>{queued}</a>
            </>
          )}
        </small>
      </div>
      {offers.includes("enqueue") && (
        <small>
          <QueueHelp />
        </small>
      )}
    </Form>
  );
}
