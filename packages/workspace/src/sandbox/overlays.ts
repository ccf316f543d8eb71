// Overlay mounts for an ordinary user. bubblewrap has them only from version 0.11, so an outer bubblewrap opens a
// namespace, `mount` makes them there, and the real bubblewrap then binds them where they belong.

import { execFile } from "node:child_process";
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { removeTree } from "../files.js";
import { findProgram } from "../process/find-program.js";

/** Shows the files of `lower` and `upper` as one folder. All writes go to `upper`. */
export interface Overlay {
  lower: string;
  upper: string;
}

export interface Launcher {
  /** Where each overlay is mounted. */
  mounted: string[];
  /** The arguments of a `bwrap` that mounts the overlays, and then runs `bwrap` with `inner`. */
  around(inner: readonly string[]): string[];
}

const systemProgram = (name: string): string | undefined =>
  findProgram(name, { cwd: "/", path: `${process.env.PATH}:/usr/bin:/bin` });

export const findBubblewrap = (): string | undefined => findProgram("bwrap", { cwd: "/", path: process.env.PATH });

/** `volatile` spares a flush of the whole disk when the command ends. */
const mountCommand = (at: number): string =>
  `"$0" -n -t overlay -o userxattr,volatile,lowerdir=l${at},upperdir=u${at},workdir=w${at} overlay m${at}`;

/**
 * Fills the new `folder`, which must be on the file system of the upper folders. Links stand in for the paths, since
 * the options of a mount cannot hold every character. `onFailure` is the shell command for a mount that fails.
 */
export function prepareOverlays(
  folder: string,
  overlays: readonly Overlay[],
  onFailure: (at: number) => string = () => "exit 1",
): Launcher {
  for (const [at, { lower, upper }] of overlays.entries()) {
    symlinkSync(lower, join(folder, `l${at}`));
    symlinkSync(upper, join(folder, `u${at}`));
    for (const name of ["w", "m"]) mkdirSync(join(folder, name + at));
  }
  const script = [...overlays.map((_, at) => `${mountCommand(at)} || ${onFailure(at)}`), 'exec "$@"'].join("\n");
  const capabilities = ["SYS_ADMIN", "DAC_OVERRIDE", "FOWNER", "SETFCAP"].flatMap((name) => [
    "--cap-add",
    `CAP_${name}`,
  ]);
  const user = ["--unshare-user", "--uid", `${process.getuid?.()}`, "--gid", `${process.getgid?.()}`];
  return {
    mounted: overlays.map((_, at) => join(folder, `m${at}`)),
    around: (inner) => [
      ...["--dev-bind", "/", "/", "--unshare-user", "--uid", "0", "--gid", "0", ...capabilities, "--die-with-parent"],
      ...["--chdir", folder, "--", "/bin/sh", "-c", script, systemProgram("mount") ?? "mount"],
      ...[findBubblewrap() ?? "bwrap", ...user, ...inner],
    ],
  };
}

/** An overlay takes the mode of its top from the upper folder. */
export function makeUpper(upper: string, lower: string): void {
  if (mkdirSync(upper, { recursive: true })) chmodSync(upper, statSync(lower).mode | 0o700);
}

/** Makes the overlays once and runs `command` over them. Gives what was printed, or undefined if that failed. */
async function tryOverlays(
  parent: string,
  lowers: (folder: string) => readonly string[],
  command: (mounted: string[]) => string[],
): Promise<string | undefined> {
  const bwrap = findBubblewrap();
  if (process.platform !== "linux" || !bwrap) return undefined;
  const folder = mkdtempSync(join(parent, "overlay-"));
  try {
    const overlays = lowers(folder).map((lower, at) => ({ lower, upper: join(folder, `upper${at}`) }));
    for (const { upper } of overlays) mkdirSync(upper);
    const { mounted, around } = prepareOverlays(folder, overlays, (at) => `echo ${at}`);
    const args = around(["--dev-bind", "/", "/", "--", ...command(mounted)]);
    return await new Promise((resolve) => {
      execFile(bwrap, args, (error, stdout) => resolve(error ? undefined : stdout));
    });
  } finally {
    await removeTree(folder);
  }
}

const working = new Map<string, Promise<boolean>>();

function remembered(key: readonly unknown[], find: () => Promise<boolean>): Promise<boolean> {
  const text = JSON.stringify([process.env.PATH, ...key]);
  if (!working.has(text)) working.set(text, find());
  return working.get(text) as Promise<boolean>;
}

/** Whether an overlay can keep its writes in `parent`. It cannot before Linux 5.11, or on NFS or another overlay. */
export function overlaysWork(parent: string): Promise<boolean> {
  return remembered([statSync(parent).dev], async () => {
    const withFolder = (folder: string): string[] => {
      mkdirSync(join(folder, "lower", "d"), { recursive: true });
      return [join(folder, "lower")];
    };
    // Replacing a folder needs extended attributes, which a mount does not insist on.
    const replace = ([top = ""]: string[]): string[] => ["/bin/sh", "-c", 'rmdir "$0/d" && mkdir "$0/d"', top];
    return (await tryOverlays(parent, withFolder, replace)) === "";
  });
}

/** The mount points of this machine. */
export function mountPoints(): string[] {
  const unescaped = (text: string): string =>
    text.replace(/\\([0-7]{3})/g, (_, code) => String.fromCharCode(Number.parseInt(code, 8)));
  return readFileSync("/proc/self/mountinfo", "utf8")
    .split("\n")
    .flatMap((line) => unescaped(line.split(" ")[4] ?? "") || []);
}

/** Those of the folders that can be the lower one of an overlay, which depends on their file system. */
export async function canLieBelow(folders: readonly string[], parent: string): Promise<string[]> {
  const own = statSync(parent).dev;
  const verdicts = await Promise.all(
    folders.map((lower) => {
      const { dev } = statSync(lower);
      const mounts = async (): Promise<boolean> =>
        (await tryOverlays(
          parent,
          () => [lower],
          () => ["/bin/sh", "-c", ":"],
        )) === "";
      return dev === own || remembered([own, dev], mounts);
    }),
  );
  return folders.filter((_, at) => verdicts[at]);
}
