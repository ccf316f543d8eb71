import { readFileSync } from "node:fs";
import { dirname, isAbsolute } from "node:path";
import { isWithin } from "../paths.js";
import type { Confinement } from "../types.js";
import { worktreeAround } from "../worktree/slot.js";
import { presentCredentials, realPaths, statOf } from "./host-files.js";
import { isInWorktree, pathsOfOtherRuns, privatePaths } from "./private-paths.js";
import type { Environment } from "./secrets.js";
import type { Bind, ViewPlan } from "./view.js";

/** A confinement in terms of this machine's files. Every path is absolute, and exists. */
export interface Policy {
  cwd: string;
  writable: readonly string[];
  network: boolean;
  /** Whether the host's sockets and keychain may be reached. */
  hostServices: boolean;
  hiddenFolders: readonly string[];
  hiddenFiles: readonly string[];
  /** Paths inside hidden folders that stay readable. */
  revealed: readonly string[];
  /** On Linux, what is mounted in place of the host's files. */
  binds?: readonly Bind[];
  /** The worktree's own path, which leads to where it is mounted. */
  link?: { path: string; target: string };
}

/** Holds the sockets of Docker, D-Bus, systemd and the user's agents, and mounted secrets. */
const RUNTIME_FOLDERS = ["/run", "/var/run"];
/** NixOS keeps its programs here, and desktops mount drives here. */
const NEEDED_IN_RUNTIME_FOLDER = ["/run/current-system", "/run/opengl-driver", "/run/media"];

/** `cwd` and `confinement.writable` are paths of the host, and must already be free of symbolic links. */
export function resolvePolicy(options: {
  confinement: Confinement;
  cwd: string;
  env: Environment;
  command: string;
  args?: readonly string[];
  view: ViewPlan;
  binds: readonly Bind[];
}): Policy {
  const { cwd, env, command, args = [], view } = options;
  const { network, credentials = false, checkout = false } = options.confinement;
  const { writable, binds } = grantWrites(view, options.binds, options.confinement.writable);
  const moved = view.worktree && view.root !== view.worktree.slot.root ? view.worktree : undefined;
  const onLinux = process.platform === "linux";
  const hidesServices = onLinux && !credentials;
  const inView = moved !== undefined;
  const project =
    credentials || checkout
      ? pathsOfOtherRuns({ cwd, env, mentions: [command, ...args, ...Object.values(env)].join("\0"), inView })
      : privatePaths({ cwd, env, programs: command.includes("/") ? [command] : [], inView });
  const sockets = hidesServices
    ? hostSockets().filter((path) => !writable.some((folder) => isWithin(folder, path)))
    : [];
  const runtime = hidesServices ? realPaths(RUNTIME_FOLDERS) : [];
  const secret = [...(credentials ? [] : presentCredentials(env)), ...realPaths(options.confinement.hidden ?? [])];
  const wanted = [...secret, ...project.hidden, ...sockets, ...runtime];
  // To cover a path that the worktree lacks, bubblewrap would make a file there.
  const isSeen = (path: string): boolean =>
    !moved || !isWithin(view.root, path) || project.hidden.includes(path) || isInWorktree(moved, path);
  const hidden = [...new Set(onLinux ? wanted.map(mountable) : wanted)].filter(
    (path) => !writable.includes(path) && isSeen(path),
  );
  const folders = hidden.filter((path) => statOf(path)?.isDirectory());

  const programs = (env.PATH ?? "").split(":").filter((path) => isAbsolute(path));
  const worktree = worktreeAround(cwd);
  const inRuntime = NEEDED_IN_RUNTIME_FOLDER.filter((path) => !view.sealed?.emptied.includes(path));
  const needed = [...inRuntime, ...programs, ...realPaths(["/etc/resolv.conf"])];
  const own = view.worktree?.slot.root;
  const workplace = worktree ? [worktree.root, ...project.revealed].filter((path) => path !== own) : [cwd];
  const revealed = [
    ...needed.filter((path) => runtime.some((folder) => isWithin(folder, path)) && statOf(path)),
    ...workplace.filter((path) =>
      [...folders, ...(moved ? [view.root] : [])].some((folder) => folder !== path && isWithin(folder, path)),
    ),
  ];
  const covered = (path: string): boolean =>
    folders.some((folder) => folder !== path && isWithin(folder, path)) &&
    ![...revealed, ...writable, ...(view.worktree ? [view.root] : [])].some((folder) => isWithin(folder, path));
  return {
    cwd: view.dir,
    writable,
    binds,
    ...(moved && { link: { path: moved.slot.root, target: view.root } }),
    network,
    hostServices: credentials,
    hiddenFolders: folders.filter((path) => !covered(path)),
    hiddenFiles: hidden.filter((path) => !folders.includes(path) && !covered(path)),
    revealed: revealed.filter((path) => !revealed.some((other) => other !== path && isWithin(other, path))),
  };
}

/** What another Linux sandbox has to hide before it allows Unix sockets, and what has to stay readable inside that. */
export function hostServicePaths(env: Environment): { hidden: string[]; revealed: string[] } {
  const runtime = realPaths(RUNTIME_FOLDERS);
  const needed = [...NEEDED_IN_RUNTIME_FOLDER, ...(env.PATH ?? "").split(":"), ...realPaths(["/etc/resolv.conf"])];
  return {
    hidden: [...runtime, ...hostSockets().map(mountable)],
    revealed: needed.filter((path) => runtime.some((folder) => isWithin(folder, path)) && statOf(path)),
  };
}

/** Turns the writable folders that lie in a mounted worktree into binds. The rest of the worktree is read-only. */
function grantWrites(
  { worktree, root }: ViewPlan,
  [top, ...others]: readonly Bind[],
  granted: readonly string[],
): { writable: readonly string[]; binds: Bind[] } {
  if (!worktree || !top) return { writable: granted, binds: [] };
  const own = worktree.slot.root;
  const inner = granted.filter((path) => isWithin(own, path)).map((path) => path.slice(own.length));
  const isGranted = (path: string): boolean =>
    granted.some((folder) => isWithin(folder, own)) || inner.some((suffix) => isWithin(root + suffix, path));
  const parts = inner.filter(Boolean).map((suffix) => ({ source: top.source + suffix, path: root + suffix }));
  return {
    writable: granted.filter((path) => !isWithin(own, path)),
    binds: [top, ...others, ...parts].map((bind) =>
      isWithin(root, bind.path) && !isGranted(bind.path) ? { ...bind, readOnly: true } : bind,
    ),
  };
}

/** The paths in the text of `/proc/net/unix`. */
function parseSocketTable(text: string): string[] {
  return text.split("\n").flatMap((line) => /^\S+:(?:\s+\S+){6} (\/.*)$/.exec(line)?.[1] ?? []);
}

/** A read-only mount does not stop a connection to a socket, so each one has to be covered. */
function hostSockets(): string[] {
  const bound = parseSocketTable(readFileSync("/proc/net/unix", "utf8"));
  const named = [process.env.SSH_AUTH_SOCK, process.env.DOCKER_HOST?.replace("unix://", "")];
  return realPaths([...bound, ...named.filter((path) => path !== undefined)]).filter(
    (path) => !isWithin("/dev", path) && statOf(path)?.isSocket(),
  );
}

/**
 * Root keeps none of its privileges in the sandbox, so bubblewrap cannot mount inside a folder that another user has
 * closed. For a path in one, this gives that folder.
 */
function mountable(path: string): string {
  if (process.getuid?.() !== 0) return path;
  const groups = process.getgroups?.() ?? [];
  let outermost = path;
  for (let folder = dirname(path); folder !== "/"; folder = dirname(folder)) {
    const { uid = 0, gid = 0, mode = 0 } = statOf(folder) ?? {};
    if (uid !== 0 && !(mode & (groups.includes(gid) ? 0o010 : 0o001))) outermost = folder;
  }
  return outermost;
}
