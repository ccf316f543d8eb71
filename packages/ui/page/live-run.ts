import type { RunReport, StoredEvent } from "@espalier/trellis-runtime";
import { Projection, type RunTree, treeOf } from "@espalier/trellis-runtime/projection";
import { useEffect, useState } from "react";
import type { Standing } from "../src/wire.js";
import { runPath } from "./api.js";
import { distrustServer, requireOwnServer } from "./own-server.js";

export interface RunState extends RunReport {
  tree: RunTree;
  events: readonly StoredEvent[];
  undelivered: readonly string[];
}

export interface LiveRun {
  state?: RunState;
  link: "open" | "lost" | "missing";
}

const retryMs = 1000;

/** Each connection asks for what follows the last event held, so none is lost or doubled. Returns how to stop. */
function watch(runId: string, show: (live: LiveRun) => void): () => void {
  const projection = new Projection();
  const events: StoredEvent[] = [];
  let state: RunState | undefined;
  let source: EventSource | undefined;
  let timer: number | undefined;
  /** Counts the disconnections, so that a connection which was still being made is dropped. */
  let closed = 0;

  function disconnect(): void {
    closed++;
    source?.close();
    clearTimeout(timer);
  }

  function connect(): void {
    disconnect();
    // A browser allows few connections to one server, so a hidden tab gives up its own.
    if (document.hidden && state) return;
    const began = closed;
    requireOwnServer().then(
      () => began === closed && listen(),
      () => began === closed && retry(),
    );
  }

  function retry(): void {
    disconnect();
    distrustServer();
    show({ state, link: "lost" });
    timer = window.setTimeout(connect, retryMs);
  }

  function listen(): void {
    source = new EventSource(`api/${runPath(runId, "events")}?after=${events.at(-1)?.seq ?? 0}`);
    source.addEventListener("events", ({ data }) => {
      for (const event of JSON.parse(data) as StoredEvent[]) {
        events.push(event);
        projection.apply(event);
      }
    });
    source.addEventListener("standing", ({ data }) => {
      const { undelivered, ...summary } = JSON.parse(data) as Standing;
      projection.reconcile(summary);
      const report = projection.report();
      state = { ...report, tree: treeOf(report), events: [...events], undelivered };
      show({ state, link: "open" });
      if (document.hidden) disconnect();
    });
    source.addEventListener("missing", () => {
      disconnect();
      show({ link: "missing" });
    });
    source.addEventListener("error", retry);
  }

  connect();
  document.addEventListener("visibilitychange", connect);
  return () => {
    document.removeEventListener("visibilitychange", connect);
    disconnect();
  };
}

/** Without an id it follows nothing. */
export function useLiveRun(runId: string | undefined): LiveRun {
  const [live, setLive] = useState<LiveRun & { runId: string }>();
  useEffect(() => (runId ? watch(runId, (next) => setLive({ ...next, runId })) : undefined), [runId]);
  return live && live.runId === runId ? live : { link: "open" };
}

/** The time, brought up to date every second while `ticking`. */
export function useNow(ticking: boolean): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = ticking ? setInterval(() => setTicks((ticks) => ticks + 1), 1000) : undefined;
    return () => clearInterval(timer);
  }, [ticking]);
  return Date.now();
}
