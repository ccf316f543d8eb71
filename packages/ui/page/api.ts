// Every address is relative, and so carries the token in the page's own path.

import { useCallback, useEffect, useState } from "react";
import { distrustServer, requireOwnServer } from "./own-server.js";

async function request<Reply>(path: string, init: RequestInit): Promise<Reply> {
  const response = await requireOwnServer()
    .then(() => fetch(`api/${path}`, init))
    .catch(() => {
      distrustServer();
      throw new Error('The server does not answer. Is "espalier ui" still running?');
    });
  if (response.ok) return response.json();
  const isJson = response.headers.get("Content-Type")?.includes("json");
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

export function post<Reply>(path: string, body: unknown = {}): Promise<Reply> {
  return request(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
}

export const runPath = (runId: string, action: string): string => `runs/${encodeURIComponent(runId)}/${action}`;

export interface Loaded<Data> {
  /** The latest that arrived. It stays while the next is on its way, and when that fails. */
  data?: Data;
  error?: string;
}

/** With `everyMs` it asks again that long after each reply. It also does when `version` changes. */
export function useGet<Data>(
  path: string,
  { everyMs, version }: { everyMs?: number; version?: unknown } = {},
): Loaded<Data> {
  const [loaded, setLoaded] = useState<Loaded<Data>>({});
  useEffect(() => {
    const leaving = new AbortController();
    let timer: number | undefined;
    async function load(): Promise<void> {
      const result = await request<Data>(path, { signal: leaving.signal }).then(
        (data) => ({ data, error: undefined }),
        (error: Error) => ({ error: error.message }),
      );
      if (leaving.signal.aborted) return;
      setLoaded((earlier) => ({ ...earlier, ...result }));
      if (everyMs) timer = window.setTimeout(load, everyMs);
    }
    void load();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [path, everyMs, version]);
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
