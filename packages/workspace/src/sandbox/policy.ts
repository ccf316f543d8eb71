import { readFileSync, realpathSync, type Stats, statSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { isAbsolute } from "node:path";
import { isWithin } from "../paths.js";
import type { Confinement } from "../types.js";
import { worktreeAround } from "../worktree/slot.js";
import { credentialPaths, type Environment } from "./secrets.js";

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
}

/** Holds the sockets of Docker, D-Bus, systemd and the user's agents, and mounted secrets. */
const RUNTIME_FOLDERS = ["/run", "/var/run"];
/** NixOS keeps its programs here, and desktops mount drives here. */
const NEEDED_IN_RUNTIME_FOLDER = ["/run/current-system", "/run/opengl-driver", "/run/media"];

/** `cwd` and `confinement.writable` must already be free of symbolic links. */
export function resolvePolicy(options: { confinement: Confinement; cwd: string; env: Environment }): Policy {
  const { cwd, env } = options;
  const { writable, network, credentials = false } = options.confinement;
  const open = { cwd, writable, network, hostServices: credentials, hiddenFolders: [], hiddenFiles: [], revealed: [] };
  if (credentials) return open;

  const onLinux = process.platform === "linux";
  const secrets = homes(env).flatMap((home) => [...credentialPaths(home, process.env), ...credentialPaths(home, env)]);
  const sockets = onLinux ? hostSockets().filter((path) => !writable.some((folder) => isWithin(folder, path))) : [];
  const runtime = onLinux ? realPaths(RUNTIME_FOLDERS) : [];
  const hidden = [...realPaths(secrets), ...sockets, ...runtime].filter((path) => !writable.includes(path));
  const folders = hidden.filter((path) => statOf(path)?.isDirectory());

  const programs = (env.PATH ?? "").split(":").filter((path) => isAbsolute(path));
  const needed = [...NEEDED_IN_RUNTIME_FOLDER, ...programs, ...realPaths(["/etc/resolv.conf"])];
  const worktree = worktreeAround(cwd);
  const workplace = worktree ? [worktree.root, worktree.record.objects] : [cwd];
  const revealed = [
    ...needed.filter((path) => runtime.some((folder) => isWithin(folder, path)) && statOf(path)),
    ...workplace.filter((path) => folders.some((folder) => folder !== path && isWithin(folder, path))),
  ];
  const covered = (path: string): boolean =>
    folders.some((folder) => folder !== path && isWithin(folder, path)) &&
    ![...revealed, ...writable].some((folder) => isWithin(folder, path));
  return {
    ...open,
    hiddenFolders: folders.filter((path) => !covered(path)),
    hiddenFiles: hidden.filter((path) => !folders.includes(path) && !covered(path)),
    revealed: revealed.filter((path) => !revealed.some((other) => other !== path && isWithin(other, path))),
  };
}

/** The paths in the text of `/proc/net/unix`. */
export function parseSocketTable(text: string): string[] {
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

function homes(env: Environment): string[] {
  const found = [homedir(), env.HOME ?? ""];
  try {
    found.push(userInfo().homedir);
  } catch {
    // A container's user may have no account.
  }
  return [...new Set(found.filter((home) => isAbsolute(home)))];
}

function realPaths(paths: readonly string[]): string[] {
  const resolved = [...new Set(paths)].flatMap((path) => {
    try {
      return isAbsolute(path) && statOf(path) ? realpathSync.native(path) : [];
    } catch {
      return [];
    }
  });
  return [...new Set(resolved)];
}

function statOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}
