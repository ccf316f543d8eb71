// The GitHub or Gitea repository behind the project's git remote.

import type { RunView } from "@espalier/trellis-runtime";
import { projectRoot, remoteName, workspaceOptionsOf } from "@espalier/trellis-runtime/internal";
import { openWorkspace, PullBranches, remoteUrlOf } from "@espalier/workspace";
import { CommandError } from "../command-error.js";
import { oneLine, printNote } from "../display/terminal.js";
import type { Forge } from "../forge/forge.js";
import { openForge } from "../forge/open.js";
import type { Config } from "../project/config.js";
import { environmentWithTokens } from "./tokens.js";

export interface Host {
  forge: Forge;
  /** For the private repository with this run's change. Without a run, for that of new runs. */
  branches(run?: RunView): Promise<PullBranches>;
}

export async function openHost(
  { cwd, stateDir, config }: { cwd: string; stateDir: string; config: Config },
  signal?: AbortSignal,
): Promise<Host> {
  const remote = remoteName({});
  const { forge, gitAuth: login } = await openForge({
    remoteUrl: await remoteUrlOf({ cwd: projectRoot(cwd), remote }),
    env: environmentWithTokens(),
    settings: config.forge,
    onWait: ({ message }) => printNote(message),
    signal,
  });
  return {
    forge,
    async branches(run) {
      const place = run ? workspaceOptionsOf(run, { cwd, stateDir }) : { cwd, stateDir };
      // Opening the workspace of a detached run fetches its commits.
      if (run?.detached) await (await openWorkspace(place)).close();
      return PullBranches.open({ ...place, remote, login });
    },
  };
}

/** The commit that the base branch is at on the remote. */
export async function fetchBase(branches: PullBranches, name: string): Promise<string> {
  const commit = await branches.fetch(name);
  if (commit) return commit;
  throw new CommandError(`The remote has no branch "${oneLine(name)}". Push it, or name another with --base.`);
}
