import { runProcess } from "@espalier/workspace";

const verdicts = new Map<string, Promise<boolean>>();

/**
 * Whether Claude Code can block Unix sockets with this `bwrap`. Its filter needs a user namespace inside the sandbox's,
 * which Ubuntu's AppArmor profile for bubblewrap denies. Claude Code then starts as usual, and every command fails.
 */
export function socketFilterWorks(bwrap: string): Promise<boolean> {
  // To be root in the inner namespace would take a capability that the filter keeps and this trial does not.
  const sandbox = ["--unshare-user", "--uid", "1", "--gid", "1", "--dev-bind", "/", "/", "--"];
  const args = [...sandbox, bwrap, ...sandbox, "/bin/sh", "-c", ":"];
  const verdict =
    verdicts.get(bwrap) ?? runProcess({ command: bwrap, args, cwd: "/" }).then((run) => run.exitCode === 0);
  verdicts.set(bwrap, verdict);
  return verdict;
}
