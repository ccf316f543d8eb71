import { compact, type Status, type Tone, whole } from "@espalier/trellis-runtime/projection";
import { type KeyboardEvent, type ReactNode, useEffect, useId, useRef, useState } from "react";
import { type Action, useAction } from "./api.js";
import { forgetForm, useKeptForm } from "./kept.js";

const strokes: Record<Tone, string> = {
  good: "M5 8.2l2.2 2.2L11 6",
  bad: "M5.7 5.7l4.6 4.6m0-4.6l-4.6 4.6",
  doubtful: "M8 4.7v3.8m0 2.6v.1",
  stopped: "M5.3 8h5.4",
  running: "M8 1.5a6.5 6.5 0 0 1 6.5 6.5",
  waiting: "",
};

/** Each tone has a shape of its own, so colour is never the only sign. */
export function Mark({ tone }: { tone: Tone }): ReactNode {
  return (
    <svg className={`mark ${tone}`} viewBox="0 0 16 16" aria-hidden="true">
      <circle cx="8" cy="8" r="6.5" />
      <path d={strokes[tone]} />
    </svg>
  );
}

export function Badge({ tone, words }: Status): ReactNode {
  return (
    <span className={`badge ${tone}`}>
      <Mark tone={tone} />
      <span className="clip">{words}</span>
    </span>
  );
}

export function Problem({ children }: { children?: string }): ReactNode {
  return children ? (
    <p role="alert" className="notice bad prose">
      {children}
    </p>
  ) : null;
}

export function Empty({ children }: { children: ReactNode }): ReactNode {
  return <p className="empty">{children}</p>;
}

const firstCharacters = 50_000;

/** Text exactly as it is. A huge one is laid out only on request. */
export function Verbatim({ children: text }: { children: string }): ReactNode {
  const [whole, setWhole] = useState(false);
  const cut = !whole && text.length > firstCharacters;
  return (
    <>
      <pre>{cut ? text.slice(0, firstCharacters) : text}</pre>
      {cut && (
        <button type="button" onClick={() => setWhole(true)}>
          Show all {compact(text.length)} characters
        </button>
      )}
    </>
  );
}

/** Its content is rendered only while it is open. */
export function Fold({
  title,
  open = false,
  children,
}: {
  title: ReactNode;
  open?: boolean;
  children: ReactNode;
}): ReactNode {
  const [shown, setShown] = useState(open);
  return (
    <details
      open={shown}
      onToggle={(event) => event.target === event.currentTarget && setShown(event.currentTarget.open)}
    >
      <summary>{title}</summary>
      {shown && <div className="stack folded">{children}</div>}
    </details>
  );
}

export function Section({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <div className="stack tight">
      <h3>{title}</h3>
      {children}
    </div>
  );
}

/** For a list that is only ever replaced whole or added to, whose items have no identity but their place. */
export function numbered<Item>(items: readonly Item[] = []): [number, Item][] {
  return [...items.entries()];
}

export function Bullets({ title, items = [] }: { title: string; items?: readonly string[] }): ReactNode {
  if (items.length === 0) return null;
  return (
    <Section title={title}>
      <ul className="bullets">
        {numbered(items).map(([key, item]) => (
          <li key={key} className="prose">
            {item}
          </li>
        ))}
      </ul>
    </Section>
  );
}

export function Field({ label, hint, children }: { label: string; hint?: string; children: ReactNode }): ReactNode {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is its child
    <label className="field">
      <span>{label}</span>
      {children}
      {hint && <small>{hint}</small>}
    </label>
  );
}

type Limits = { usd?: number; tokens?: number; timeMs?: number };

/** `unset` is what holds for a field that is left empty, and `preset` is what the fields hold at first. */
export function BudgetFields({ unset, preset = {} }: { unset: Limits; preset?: Limits }): ReactNode {
  const values = (limit: keyof Limits, unit = 1): { placeholder: string; defaultValue?: number } => ({
    placeholder: unset[limit] ? String(unset[limit] / unit) : "no limit",
    defaultValue: preset[limit] && preset[limit] / unit,
  });
  return (
    <div className="fields">
      <Field label="US dollars">
        <input name="usd" inputMode="decimal" {...values("usd")} />
      </Field>
      <Field label="Tokens">
        <input name="tokens" inputMode="numeric" {...values("tokens")} />
      </Field>
      <Field label="Minutes">
        <input name="minutes" inputMode="decimal" {...values("timeMs", 60_000)} />
      </Field>
    </div>
  );
}

interface FormProps {
  action: Action;
  className?: string;
  /** A key under which what is typed is kept, until `submit` resolves. The form is then reset. */
  keep?: string;
  /** The data includes the button that was pressed. */
  submit(form: FormData): Promise<unknown>;
  children: ReactNode;
}

/** It ignores a second submit while the first is under way, and keeps what was typed when one is refused. */
export function Form({ action, className = "stack", keep, submit, children }: FormProps): ReactNode {
  async function send(form: HTMLFormElement, button: HTMLElement | null): Promise<void> {
    await submit(new FormData(form, button));
    if (keep === undefined) return;
    // The form may have left the page meanwhile.
    forgetForm(keep);
    form.reset();
  }
  return (
    <form
      ref={useKeptForm(keep)}
      className={className}
      aria-busy={action.busy}
      onSubmit={(event) => {
        event.preventDefault();
        if (!action.busy) action.run(() => send(event.currentTarget, (event.nativeEvent as SubmitEvent).submitter));
      }}
    >
      {children}
    </form>
  );
}

interface ConfirmProps extends Pick<FormProps, "keep" | "submit" | "children"> {
  title: string;
  verb: string;
  danger?: boolean;
  close(): void;
}

/** A modal form. It closes when `submit` resolves, and shows why when it rejects. */
export function Confirm({ title, verb, danger, submit, close, children, ...form }: ConfirmProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [action, heading] = [useAction(), useId()];
  useEffect(() => dialog.current?.showModal(), []);
  const dismiss = (): void => dialog.current?.close();
  return (
    <dialog ref={dialog} aria-labelledby={heading} onClose={close}>
      <Form {...form} action={action} submit={(data) => submit(data).then(dismiss)}>
        <h2 id={heading}>{title}</h2>
        {children}
        <Problem>{action.error}</Problem>
        <div className="row end">
          <button type="button" onClick={dismiss}>
            Back
          </button>
          <button type="submit" className={danger ? "danger" : "primary"}>
            {verb}
          </button>
        </div>
      </Form>
    </dialog>
  );
}

/** The lines that a change adds and removes. */
export function Size({ added, removed }: { added: number; removed: number }): ReactNode {
  return (
    <span className="size small">
      <span className="good tinted">+{whole(added)}</span> <span className="bad tinted">−{whole(removed)}</span>
    </span>
  );
}

export const isSubmitKey = ({ key, ctrlKey, metaKey }: KeyboardEvent): boolean =>
  key === "Enter" && (ctrlKey || metaKey);
