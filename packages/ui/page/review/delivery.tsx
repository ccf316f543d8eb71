// The actions that deliver a change. Which of them can help is for `adviceFor` to say.

import type { RunView } from "@espalier/trellis-runtime";
import { type Action, commandFor, count, type RecheckAction } from "@espalier/trellis-runtime/projection";
import { type ReactNode, use, useEffect, useRef, useState } from "react";
import type { Setup } from "../../src/wire.js";
import { post, runPath } from "../api.js";
import { dateTime } from "../model/format.js";
import { allowances, deliveryLabels, forPage } from "../model/wording.js";
import { Confirm, Field, Fold, isSubmitKey, Verbatim } from "../parts.js";
import { go } from "../route.js";
import { CommentsContext } from "./comments.js";
import { feedbackOf, placeOf, wordsOf, written } from "./feedback.js";

/** In the order of their buttons, each with the method of the server that it needs. */
const kinds = {
  discard: { label: "Discard", method: "discard" },
  recheck: { label: "Recheck", method: "recheck" },
  revise: { label: "Revise", method: "revise" },
  pull_request: { label: "Open pull request", method: "openPullRequest" },
  apply: { label: "Apply", method: "apply" },
} as const;

type Kind = keyof typeof kinds;
export type Delivery = Extract<Action, { type: Kind }>;

/** Those of the advised actions that this server can carry out. */
export function deliveriesIn(actions: readonly Action[], offers: Setup["offers"]): Delivery[] {
  return actions.filter(
    (action): action is Delivery => action.type in kinds && offers.includes(kinds[action.type as Kind].method),
  );
}

export interface Result {
  tone: "good" | "bad";
  text: string;
}

interface DialogProps {
  run: RunView;
  action: Delivery;
  /** The refusals so far. A risky choice is offered only once one of them has named it. */
  refusals: string;
  /** Sends the request and shows what came of it. It goes to the run that it started, if any. */
  send(path: string, body?: unknown): Promise<void>;
  close(): void;
}

function Tick({
  name,
  children,
  ...input
}: {
  name: string;
  children: string;
  required?: boolean;
  defaultChecked?: boolean;
}) {
  return (
    <label className="tick">
      <input type="checkbox" name={name} {...input} />
      {children}
    </label>
  );
}

/** What the run was allowed is ticked already. What it was not is a person's to give, even if it is `needed`. */
function Allowances({ run, needed = {} }: { run: RunView; needed?: Partial<RecheckAction> }): ReactNode {
  return Object.entries(allowances).map(([name, label]) => (
    <Tick key={name} name={name} defaultChecked={Object(run.launch)[name] === true} required={name in needed}>
      {label}
    </Tick>
  ));
}

const allowancesIn = (form: FormData): Record<string, boolean> =>
  Object.fromEntries(Object.keys(allowances).map((name) => [name, form.has(name)]));

function Apply({ action, refusals, send, close }: DialogProps): ReactNode {
  const submit = (form: FormData): Promise<void> => send("apply", { force: form.has("force") });
  return (
    <Confirm title="Apply the change" verb="Apply to my files" submit={submit} close={close}>
      <p className="muted">
        It is merged into your files. Nothing is staged or committed, and a conflict changes nothing.
      </p>
      {("force" in action || refusals.includes(deliveryLabels.force)) && (
        <Tick name="force" required={"force" in action}>
          {deliveryLabels.force}
        </Tick>
      )}
    </Confirm>
  );
}

function PullRequest({ action, refusals, send, close }: DialogProps): ReactNode {
  const isUnproven = "draft" in action;
  const submit = (form: FormData): Promise<void> =>
    send("pull-request", { draft: form.has("draft"), allowCiChanges: form.has("allowCiChanges") });
  return (
    <Confirm title="Open a pull request" verb="Push and open it" submit={submit} close={close}>
      <p className="muted">
        The change is pushed to a branch of your remote, and the proof becomes the description.
        {!isUnproven && " It may first be proven again on the remote's base, which takes as long as your checks do."}
      </p>
      <Tick name="draft" required={isUnproven}>
        {`${deliveryLabels.draft}${isUnproven ? ", since it is not proven" : ""}`}
      </Tick>
      {refusals.includes(deliveryLabels.allowCiChanges) && (
        <Tick name="allowCiChanges">{deliveryLabels.allowCiChanges}</Tick>
      )}
    </Confirm>
  );
}

function Discard({ run, send, close }: DialogProps): ReactNode {
  return (
    <Confirm title="Discard this run?" verb="Discard for good" danger submit={() => send("discard")} close={close}>
      <p className="muted">
        Its saved files{run.branch && ` and the branch ${run.branch}`} are deleted, and cannot be brought back. Its
        request and its report stay, and so does whatever you have applied or pushed.
      </p>
    </Confirm>
  );
}

function Recheck({ run, action, send, close }: DialogProps): ReactNode {
  const advised = action as RecheckAction;
  const { review, require, reason, needsCheck } = advised;
  const submit = (form: FormData): Promise<void> =>
    send("recheck", { ...allowancesIn(form), onto: String(form.get("onto")).trim() || undefined, review, require });
  return (
    <Confirm title="Prove the change again" verb="Start the recheck" submit={submit} close={close}>
      <p className="sentence">{reason}.</p>
      <p className="muted">A new run proves the same change with today's config. No worker is called.</p>
      {needsCheck && (
        <p className="muted">
          This run had no check. Add <code>checks</code> to the config first, or name one in a terminal:{" "}
          <code>{commandFor(run.runId, advised)}</code>
        </p>
      )}
      <Field
        label={deliveryLabels.onto}
        hint="Leave it empty to prove the change on the files that its run began with."
      >
        <input name="onto" />
      </Field>
      <Allowances run={run} needed={advised} />
    </Confirm>
  );
}

function Revise({ run, send, close }: DialogProps): ReactNode {
  const { comments, editor } = use(CommentsContext) ?? {};
  if (!comments || !editor) return null;
  const [lines, feedback] = [written(comments.lines), feedbackOf(comments)];
  async function submit(form: FormData): Promise<void> {
    if (!feedback) throw new Error("Say what should be different, here or in a comment on a line of the diff.");
    await send("revise", { feedback, ...allowancesIn(form) });
    editor?.clear();
  }
  return (
    <Confirm title="Ask for a revision" verb="Start the revision" submit={submit} close={close}>
      <p className="muted">A new run starts from this result, with your comments. It calls agents, as this one did.</p>
      <Field label="General comment">
        <textarea
          rows={4}
          value={comments.general}
          onChange={(event) => editor.setGeneral(event.target.value)}
          onKeyDown={(event) => isSubmitKey(event) && event.currentTarget.form?.requestSubmit()}
        />
      </Field>
      {lines.length > 0 && (
        <ul className="stack tight" aria-label="Comments on lines">
          {lines.map((comment) => (
            <li key={`${comment.path} ${comment.key} ${comment.code}`} className="remark row">
              <div className="grow prose">
                <small className="mono">{placeOf(comment)}</small>
                <p className="brief">{wordsOf(comment)}</p>
              </div>
              <button type="button" onClick={() => editor.change(comment, { text: "", draft: undefined })}>
                Delete
              </button>
            </li>
          ))}
        </ul>
      )}
      <Allowances run={run} />
      {feedback && (
        <Fold title="The text that the agents get">
          <Verbatim>{feedback}</Verbatim>
        </Fold>
      )}
    </Confirm>
  );
}

const dialogs = { discard: Discard, recheck: Recheck, revise: Revise, pull_request: PullRequest, apply: Apply };

interface ButtonsProps {
  run: RunView;
  deliveries: Delivery[];
  /** Going on with the run is the better step, so no button stands out. */
  quiet: boolean;
  show(result: Result | undefined): void;
}

export function DeliveryButtons({ run, deliveries, quiet, show }: ButtonsProps): ReactNode {
  /** It is held, since the advice changes as soon as the action has worked. */
  const [open, setOpen] = useState<Delivery>();
  const [refusals, setRefusals] = useState(forPage(run.pullRefusal ?? ""));
  const { comments } = use(CommentsContext) ?? {};
  const said = comments ? written(comments.lines).length + Number(comments.general.trim() !== "") : 0;
  const first = said > 0 ? "revise" : deliveries.find(({ secondary }) => !secondary && !quiet)?.type;

  async function send(path: string, body?: unknown): Promise<void> {
    show(undefined);
    const reply = await post<{ report?: string; runId?: string }>(runPath(run.runId, path), body).catch(
      (error: Error) => {
        show({ tone: "bad", text: error.message });
        setRefusals((earlier) => earlier + error.message);
        throw error;
      },
    );
    if (reply.runId) go({ run: reply.runId, tab: "review" });
    else show({ tone: "good", text: reply.report ?? "" });
  }

  const Dialog = open && dialogs[open.type];
  return (
    <>
      {Object.entries(kinds).map(([kind, { label }]) => {
        // Where a kind is advised twice, the first is the more promising.
        const action = deliveries.find(({ type }) => type === kind);
        return (
          action && (
            <button
              key={kind}
              type="button"
              className={kind === first ? "primary" : undefined}
              onClick={() => setOpen(action)}
            >
              {label}…{kind === "revise" && said > 0 && ` (${count(said, "comment")})`}
            </button>
          )
        );
      })}
      {Dialog && <Dialog run={run} action={open} refusals={refusals} send={send} close={() => setOpen(undefined)} />}
    </>
  );
}

/** What the latest action came to, and what the journal says of earlier ones. */
export function Delivered({ run, result }: { run: RunView; result?: Result }): ReactNode {
  const { applied, pull, pullRefusal, discarded } = run;
  const notice = useRef<HTMLDivElement>(null);
  useEffect(() => void (result && notice.current?.scrollIntoView({ block: "nearest" })), [result]);
  const facts = [
    applied && `Applied on ${dateTime(applied.at)}.`,
    discarded && !result && "This run was discarded.",
    pullRefusal && !pull && !result && `No pull request was opened. ${forPage(pullRefusal)}`,
  ].filter(Boolean);
  return (
    <>
      <div ref={notice} role="status" aria-label="Result of the last action" className="result">
        {result && <p className={`notice ${result.tone} prose`}>{result.text}</p>}
      </div>
      {(pull || facts.length > 0) && (
        <p className="prose">
          {pull && (
            <>
              <a href={/^https?:\/\//.test(pull.url) ? pull.url : undefined} target="_blank" rel="noreferrer">
                {pull.draft ? "Draft pull" : "Pull"} request #{pull.number}
              </a>{" "}
              holds this change.{" "}
            </>
          )}
          {facts.join(" ")}
        </p>
      )}
    </>
  );
}
