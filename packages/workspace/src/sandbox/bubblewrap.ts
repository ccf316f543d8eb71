import type { Policy } from "./policy.js";
import type { PrivateTmp } from "./private-tmp.js";
import type { Bind } from "./view.js";

export const bindArguments = ({ source, path, readOnly }: Bind): string[] => [
  readOnly ? "--ro-bind" : "--bind",
  source,
  path,
];

/** The options for `bwrap`, up to the command. `emptyFile` stands in for each hidden file. */
export function bubblewrapArguments(
  policy: Policy,
  { emptyFile, tmp }: { emptyFile: string; tmp?: PrivateTmp },
): string[] {
  const { link } = policy;
  const mounts = [
    ...(tmp ? [{ path: "/tmp", args: ["--bind", tmp.folder, "/tmp"] }] : []),
    ...(tmp?.mounts ?? []).map((path) => ({ path, args: ["--ro-bind-try", path, path] })),
    ...(policy.binds ?? []).map((bind) => ({ path: bind.path, args: bindArguments(bind) })),
    ...policy.hiddenFolders.map((path) => ({ path, args: ["--tmpfs", path] })),
    ...policy.hiddenFiles.map((path) => ({ path, args: ["--ro-bind", emptyFile, path] })),
    ...policy.revealed.map((path) => ({ path, args: ["--ro-bind", path, path] })),
    ...policy.writable.map((path) => ({ path, args: ["--bind", path, path] })),
    ...(link ? [{ path: link.path, args: ["--symlink", link.target, link.path] }] : []),
  ];
  // A later mount covers an earlier one, so the most specific rule goes last.
  mounts.sort((a, b) => a.path.length - b.path.length);
  return [
    ...["--unshare-all", ...(policy.network ? ["--share-net"] : []), "--die-with-parent", "--cap-drop", "ALL"],
    ...["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"],
    ...mounts.flatMap((mount) => mount.args),
    ...policy.hiddenFolders.flatMap((path) => ["--remount-ro", path]),
    ...["--chdir", policy.cwd],
  ];
}

export const BUBBLEWRAP_MISSING =
  "bubblewrap is not installed, so commands cannot be confined. Install it: sudo apt-get install bubblewrap " +
  "(Fedora: sudo dnf install bubblewrap; Arch: sudo pacman -S bubblewrap).";

/** Turns what `bwrap` printed when it could not start into a cause and a fix. */
export function explainBubblewrapFailure(stderr: string, host: { appArmorRestricts: boolean }): string {
  const cause = `bubblewrap could not start a sandbox (${stderr.trim() || "it gave no reason"}).`;
  if (!/namespace|uid map|RTM_NEWADDR|not permitted|permission denied/i.test(stderr)) {
    return `${cause} Check that this works: bwrap --unshare-all --ro-bind / / true`;
  }
  const inDocker =
    "Start a Docker container with " +
    "--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined.";
  if (host.appArmorRestricts) {
    return (
      `${cause} AppArmor restricts user namespaces here, as it does by default from Ubuntu 24.04. Give bwrap a ` +
      `profile with the "userns," rule, or run on the host: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0\n${inDocker}`
    );
  }
  return (
    `${cause} It needs unprivileged user namespaces. On a host, run: sudo sysctl -w user.max_user_namespaces=15000 ` +
    `(on Debian also kernel.unprivileged_userns_clone=1). ${inDocker}`
  );
}
