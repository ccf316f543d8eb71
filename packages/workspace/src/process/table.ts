import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

/** A running process. Zombies are not listed. */
export interface ProcessEntry {
  pid: number;
  parent: number;
  group: number;
  /** Whether its environment holds the marker that was asked for. */
  marked: boolean;
}

export function listProcesses(marker: string): Promise<ProcessEntry[]> {
  return process.platform === "linux" ? listFromProc(marker) : listFromPs(marker);
}

/**
 * When a process started, which tells it from a later one with the same id. It is "ended" for a zombie, and null when
 * there is no such process or it cannot be looked at.
 */
export async function startOf(pid: number): Promise<string | null> {
  if (process.platform === "linux") {
    const [stat, boot] = [readStat(pid), readProc("sys/kernel/random/boot_id")];
    return stat && boot && (stat.running ? `${boot.trim()}/${stat.started}` : "ended");
  }
  const line = await ps(["-o", "stat=,lstart=", "-p", String(pid)]).catch(() => "");
  const [, state, started] = /^\s*(\S+)\s+(.*\S)/.exec(line) ?? [];
  return state?.startsWith("Z") ? "ended" : (started ?? null);
}

/** Reads `ps -o pid=,ppid=,pgid=,stat=,command=` with the environment appended to each command. */
export function parsePs(text: string, marker: string): ProcessEntry[] {
  const entries: ProcessEntry[] = [];
  for (const line of text.split("\n")) {
    const row = /^\s*(\d+)\s+(\d+)\s+(\d+)\s+([A-Z?]\S*)\s/.exec(line);
    if (row?.[4]?.startsWith("Z")) continue;
    if (row) entries.push({ pid: Number(row[1]), parent: Number(row[2]), group: Number(row[3]), marked: false });
    const current = entries.at(-1);
    if (current && line.includes(` ${marker}=`)) current.marked = true;
  }
  return entries;
}

async function ps(args: string[]): Promise<string> {
  const options = { env: { LC_ALL: "C", TZ: "UTC" }, maxBuffer: 256 * 1024 * 1024 };
  return (await promisify(execFile)("/bin/ps", args, options)).stdout;
}

async function listFromPs(marker: string): Promise<ProcessEntry[]> {
  return parsePs(await ps(["-axEww", "-o", "pid=,ppid=,pgid=,stat=,command="]), marker);
}

const MAX_PASSES = 20;
const KERNEL_THREAD = 0x200000;

/** Looks again while processes appear or are in the middle of `exec`, so that a forking daemon cannot slip by. */
async function listFromProc(marker: string): Promise<ProcessEntry[]> {
  const entries = new Map<number, ProcessEntry>();
  const settled = new Set<number>();
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const pids = readdirSync("/proc")
      .map(Number)
      .filter((pid) => pid > 0 && !settled.has(pid));
    if (pids.length === 0) break;
    for (const pid of pids) {
      const environment = readProc(`${pid}/environ`);
      const stat = readStat(pid);
      const marked = `\0${environment}`.includes(`\0${marker}=`);
      if (stat?.running) entries.set(pid, { pid, parent: stat.parent, group: stat.group, marked });
      if (!stat?.running || environment !== "" || stat.emptyEnvironment) settled.add(pid);
    }
    if (pids.some((pid) => !settled.has(pid))) await sleep(5);
  }
  return [...entries.values()];
}

interface Stat {
  /** False for a zombie and for a kernel thread. */
  running: boolean;
  parent: number;
  group: number;
  started: string;
  emptyEnvironment: boolean;
}

function readStat(pid: number): Stat | null {
  const text = readProc(`${pid}/stat`);
  if (!text) return null;
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
  // Numbered as in proc(5).
  const field = (number: number): string => fields[number - 3] ?? "";
  return {
    running: field(3) !== "Z" && field(3) !== "X" && !(Number(field(9)) & KERNEL_THREAD),
    parent: Number(field(4)),
    group: Number(field(5)),
    started: field(22),
    emptyEnvironment: field(51) !== "0" && field(50) === field(51),
  };
}

function readProc(path: string): string | null {
  try {
    return readFileSync(`/proc/${path}`, "latin1");
  } catch {
    return null;
  }
}
