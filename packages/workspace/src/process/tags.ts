import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { errnoOf, WorkspaceError } from "../errors.js";
import { listProcesses, type ProcessEntry } from "./table.js";

const MARKER_PREFIX = "ESPALIER_TAG_";
const GRACE_MS = 2000;
const GIVE_UP_MS = 30_000;

/** The tag is in the variable's name, so that the tags of nested processes add up. */
export function markerOf(tag: string): string {
  return MARKER_PREFIX + createHash("sha256").update(tag, "utf16le").digest("hex").slice(0, 32).toUpperCase();
}

/** The variables that mark a process, and all that it starts, with `tag`. Any string may be a tag. */
export function tagEnvironment(tag: string): Record<string, string> {
  return { [markerOf(tag)]: "1" };
}

export const isMarker = (name: string): boolean => name.startsWith(MARKER_PREFIX);

/** The markers that this process carries. */
export function inheritedMarkers(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => isMarker(name)));
}

/**
 * Ends every process that carries `tag`, and their descendants: SIGTERM, then SIGKILL after 2 seconds. It spares this
 * process and its ancestors. Resolves, once they are gone, to how many there were.
 */
export function endTaggedProcesses(tag: string): Promise<number> {
  return endProcesses({ marker: markerOf(tag) });
}

/** The marked processes, the members of `group` and the `known` ones, with all their descendants. */
export function selectTargets(
  table: readonly ProcessEntry[],
  { self, group, known }: { self: number; group?: number; known: ReadonlySet<number> },
): number[] {
  const parents = new Map(table.map((entry) => [entry.pid, entry.parent]));
  const spared = new Set<number>();
  for (let pid: number | undefined = self; pid && !spared.has(pid); pid = parents.get(pid)) spared.add(pid);

  const others = table.filter((entry) => !spared.has(entry.pid));
  const targets = new Set(
    others.filter((entry) => entry.marked || entry.group === group || known.has(entry.pid)).map((entry) => entry.pid),
  );
  for (const pid of targets) {
    for (const entry of others) if (entry.parent === pid) targets.add(entry.pid);
  }
  return [...targets];
}

export interface Family {
  marker: string;
  group?: number;
  /**
   * How many processes, from the leader of `group` down, only supervise the rest. They get no SIGTERM, because their death
   * would cut short the grace period of the rest.
   */
  launchers?: number;
}

export async function endProcesses({ marker, group, launchers = 0 }: Family): Promise<number> {
  const started = performance.now();
  const signalled = new Set<number>();
  const forbidden = new Set<number>();
  let targets: number[] = [];
  for (let pause = 5; ; pause = Math.min(2 * pause, 100)) {
    const table = await listProcesses(marker);
    targets = selectTargets(table, { self: process.pid, group, known: new Set(targets) });
    targets = targets.filter((pid) => !forbidden.has(pid));
    if (targets.length === 0) return signalled.size;

    const waited = performance.now() - started;
    if (waited > GIVE_UP_MS && targets.every((pid) => signalled.has(pid))) {
      throw new WorkspaceError(
        "process_survived",
        `Process ${targets.join(", ")} is still there after SIGKILL. Look for a disk or network mount that hangs.`,
      );
    }
    const signal = waited < GRACE_MS ? "SIGTERM" : "SIGKILL";
    const children = table.filter(({ parent }) => parent === group).map(({ pid }) => pid);
    const spared = [[group], children].slice(0, launchers).flat();
    for (const pid of targets) {
      if (signal === "SIGTERM" && (signalled.has(pid) || spared.includes(pid))) continue;
      try {
        process.kill(pid, signal);
        signalled.add(pid);
      } catch (error) {
        if (errnoOf(error) === "EPERM") forbidden.add(pid);
      }
    }
    await sleep(pause);
  }
}
