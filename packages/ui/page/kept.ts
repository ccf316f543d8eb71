// What a person has typed or chosen. It is kept across leaving, Back and a reload.

import { type RefCallback, useCallback, useMemo, useState, useSyncExternalStore } from "react";

/** Projects take turns on one port, so keys begin with a digest of the token that is too short to give it away. */
const project = [...location.pathname].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) >>> 0, 0);

/** `tab` ends with the tab. `browser` outlives it, and is shared by all tabs. */
export type Scope = "tab" | "browser";

const storageOf = (scope: Scope): Storage => (scope === "tab" ? sessionStorage : localStorage);
const listeners = new Set<() => void>();
/** What the storage would not take, because it is full or turned off. It lasts until a reload. */
const unstored = new Map<string, string | null>();

function textOf(key: string, scope: Scope): string | null {
  try {
    return unstored.has(key) ? (unstored.get(key) ?? null) : storageOf(scope).getItem(`${project}:${key}`);
  } catch {
    return null;
  }
}

function parsed<Value>(text: string | null): Value | undefined {
  try {
    return text === null ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const readKept = <Value>(key: string, scope: Scope = "tab"): Value | undefined => parsed(textOf(key, scope));

/** Keeps a JSON value. Undefined forgets it. */
export function keep(key: string, value: unknown, scope: Scope = "tab"): void {
  const text = JSON.stringify(value) ?? null;
  try {
    if (text === null) storageOf(scope).removeItem(`${project}:${key}`);
    else storageOf(scope).setItem(`${project}:${key}`, text);
    unstored.delete(key);
  } catch {
    unstored.set(key, text);
  }
  for (const notify of listeners) notify();
}

function subscribe(notify: () => void): () => void {
  listeners.add(notify);
  window.addEventListener("storage", notify);
  return () => {
    listeners.delete(notify);
    window.removeEventListener("storage", notify);
  };
}

/** Like `useState` for a JSON value, which all users of the key share. Setting undefined brings `initial` back. */
export function useKept<Value>(
  key: string,
  initial: Value,
  scope: Scope = "tab",
): [Value, (value: Value | undefined) => void] {
  const [fallback] = useState(initial);
  const text = useSyncExternalStore(subscribe, () => textOf(key, scope));
  const value = useMemo(() => parsed<Value>(text), [text]);
  return [value ?? fallback, useCallback((next) => keep(key, next, scope), [key, scope])];
}

type Control = HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement;
type Typed = Record<string, string | boolean>;

const isCheckbox = (control: Control): control is HTMLInputElement => control.type === "checkbox";
const slotOf = (control: Control): string => (isCheckbox(control) ? `${control.name}=${control.value}` : control.name);

function fill(control: Control, typed: Typed): void {
  if (!Object.hasOwn(typed, slotOf(control)) || control.disabled) return;
  const value = typed[slotOf(control)];
  if (isCheckbox(control)) control.checked = value === true;
  else if (control.type === "radio") Object.assign(control, { checked: value === control.value });
  else control.value = String(value);
}

/**
 * A ref for a form whose named controls are uncontrolled. Only those that a person has changed are kept, so the
 * others follow their defaults. A reset of the form forgets them.
 */
export function useKeptForm(key: string | undefined): RefCallback<HTMLFormElement> {
  return useCallback(
    (form) => {
      if (!form || key === undefined) return undefined;
      const typed = (): Typed => readKept(`form:${key}`) ?? {};
      const filled = new WeakSet<Control>();
      const fillNew = (): void => {
        for (const control of form.querySelectorAll<Control>("input[name], textarea[name], select[name]")) {
          if (!filled.has(control)) fill(control, typed());
          filled.add(control);
        }
      };
      const save = ({ target }: Event): void => {
        const control = target as Control;
        const value = isCheckbox(control) ? control.checked : control.value;
        if (control.name) keep(`form:${key}`, { ...typed(), [slotOf(control)]: value });
      };
      const leaving = new AbortController();
      const observer = new MutationObserver(fillNew);
      fillNew();
      observer.observe(form, { childList: true, subtree: true });
      form.addEventListener("input", save, leaving);
      form.addEventListener("reset", () => forgetForm(key), leaving);
      return () => {
        observer.disconnect();
        leaving.abort();
      };
    },
    [key],
  );
}

export const forgetForm = (key: string): void => keep(`form:${key}`, undefined);
