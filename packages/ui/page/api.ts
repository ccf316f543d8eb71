// Every address is relative, and so carries the token in the page's own path.

import { useCallback, useEffect, useState } from "react";
import { forPage } from "./model/wording.js";
import { distrustServer, requireOwnServer } from "./own-server.js";

async function request(path: string, init: RequestInit): Promise<string> {
  const response = await requireOwnServer()
    .then(() => fetch(`api/${path}`, init))
    .catch(() => {
      if (!init.signal?.aborted) distrustServer();
      throw new Error('The server does not answer. Is "espalier ui" still running?');
    });
  if (response.ok) return response.text();
  const isJson = response.headers.get("Content-Type")?.includes("json");
  throw new Error(forPage(isJson ? (await response.json()).error : await response.text()));
}

const views = new EventTarget();

/** Makes every `useGet` ask again. `post` does so by itself, and so does a return to the tab or its window. */
function refreshViews(): void {
  views.dispatchEvent(new Event("stale"));
}

window.addEventListener("focus", refreshViews);
document.addEventListener("visibilitychange", () => document.hidden || refreshViews());

/** A refusal refreshes the views too, since it often means that they were out of date. */
export function post<Reply>(path: string, body: unknown = {}): Promise<Reply> {
  const init = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return request(path, init).then(JSON.parse).finally(refreshViews);
}

export const runPath = (runId: string, action: string): string => `runs/${encodeURIComponent(runId)}/${action}`;

export interface Loaded<Data> {
  /** The latest that arrived. It stays while the next is on its way, and when that fails. */
  data?: Data;
  error?: string;
}

/**
 * With `everyMs` it asks again that long after each reply, while the tab is in view. It also does when `version`
 * changes, and on `refreshViews` unless the reply is `fixed`. A reply like the one before draws nothing anew.
 */
export function useGet<Data>(
  path: string,
  { everyMs, version, fixed }: { everyMs?: number; version?: unknown; fixed?: boolean } = {},
): Loaded<Data> {
  const [loaded, setLoaded] = useState<Loaded<Data> & { text?: string }>({});
  useEffect(() => {
    let asking: AbortController | undefined;
    let timer: number | undefined;
    function stop(): void {
      asking?.abort();
      clearTimeout(timer);
    }
    async function load(): Promise<void> {
      stop();
      asking = new AbortController();
      const { signal } = asking;
      const reply = await request(path, { signal }).catch((error: Error) => error);
      if (signal.aborted) return;
      setLoaded((earlier) => {
        if (reply instanceof Error) return { ...earlier, error: reply.message };
        if (reply !== earlier.text) return { text: reply, data: JSON.parse(reply) };
        return earlier.error ? { ...earlier, error: undefined } : earlier;
      });
      if (everyMs) timer = window.setTimeout(() => document.hidden || load(), everyMs);
    }
    void load();
    if (!fixed) views.addEventListener("stale", load);
    return () => {
      views.removeEventListener("stale", load);
      stop();
    };
  }, [path, everyMs, version, fixed]);
  return loaded;
}

export interface Action {
  busy: boolean;
  error?: string;
  run(work: () => Promise<unknown>): void;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ busy: false });
  const run = useCallback(async (work: () => Promise<unknown>) => {
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error: (error as Error).message });
    }
  }, []);
  return { ...state, run };
}
