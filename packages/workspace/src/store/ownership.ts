import { createHash } from "node:crypto";
import { mkdir, mkdtemp, readdir, readlink, rename, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errnoOf } from "../errors.js";
import { removeTree } from "../files.js";
import { startOf } from "../process/table.js";

// A folder that can be owned holds exactly one token: an empty file whose name says who has it. Every change of
// hands is a rename of that file, so of two rivals only one can win, even over a dead owner.
const TOKEN = "token.";

/** Nobody holds it, and it is in good order. */
export const FREE = "free";
/** Nobody holds it, and it was left in the middle of use. */
export const ABANDONED = "abandoned";

const UNKNOWN = "unknown";

const digest = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 10);

let identity: Promise<string> | undefined;

/** `<place>-<pid>-<start>`, where a place is a machine or container within which process ids mean the same. */
export function thisProcess(): Promise<string> {
  identity ??= (async () => {
    const namespace = await readlink("/proc/self/ns/pid").catch(() => "");
    // The host name of a Mac changes with its network.
    const place = process.platform === "darwin" ? "" : `${hostname()} ${namespace}`;
    const start = await startOf(process.pid);
    return `${digest(place)}-${process.pid}-${start === null ? UNKNOWN : digest(start)}`;
  })();
  return identity;
}

/** True only when the holder is certainly gone. One in another place counts as alive. */
export async function isGone(holder: string): Promise<boolean> {
  if (holder === ABANDONED) return true;
  const self = await thisProcess();
  const [place, pid, start] = holder.split("-");
  if (holder === self || place !== self.split("-")[0]) return false;
  try {
    process.kill(Number(pid), 0);
  } catch (error) {
    if (errnoOf(error) === "ESRCH") return true;
    if (errnoOf(error) === "EPERM") return false;
  }
  const current = await startOf(Number(pid));
  return current !== null && start !== UNKNOWN && digest(current) !== start;
}

export async function holderOf(folder: string): Promise<string | undefined> {
  const names = await readdir(folder).catch(() => []);
  return names.find((name) => name.startsWith(TOKEN))?.slice(TOKEN.length);
}

/** False if `from` no longer holds the folder. */
export async function handOver(folder: string, { from, to }: { from: string; to: string }): Promise<boolean> {
  try {
    await rename(join(folder, TOKEN + from), join(folder, TOKEN + to));
    return true;
  } catch (error) {
    if (errnoOf(error) === "ENOENT") return false;
    throw error;
  }
}

/** Makes a new folder whose name starts with `prefix`, held by `holder`. */
export async function createHeld(prefix: string, holder: string): Promise<string> {
  await mkdir(dirname(prefix), { recursive: true });
  const folder = await mkdtemp(prefix);
  await writeFile(join(folder, TOKEN + holder), "");
  return folder;
}

/** True while a process that may be alive is inside `withLock` for the folder. */
export async function isLocked(folder: string): Promise<boolean> {
  const holder = await holderOf(folder);
  return holder !== undefined && holder !== FREE && !(await isGone(holder));
}

/** Runs `work` while no other caller, in any process, holds `folder`. A dead holder's lock is taken over. */
export async function withLock<T>(folder: string, work: () => Promise<T>): Promise<T> {
  const self = await thisProcess();
  for (;;) {
    const holder = await holderOf(folder);
    if (holder === undefined) {
      const fresh = await createHeld(`${folder}-`, FREE);
      await rename(fresh, folder).catch(() => removeTree(fresh));
      if (await holderOf(folder)) continue;
    } else if ((holder === FREE || (await isGone(holder))) && (await handOver(folder, { from: holder, to: self }))) {
      break;
    }
    await sleep(20);
  }
  try {
    return await work();
  } finally {
    await handOver(folder, { from: self, to: FREE });
  }
}
