import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findCheckout, openCheckout } from "../checkout/checkout.js";
import { checkoutsOf, repositoryAt } from "../checkout/repository.js";
import { removeTree } from "../files.js";
import { Git } from "../git/command.js";
import { isAncestor, presentCommits } from "../git/commits.js";
import { Store } from "../store/store.js";
import { borrowing } from "../store/transfer.js";
import { plainAddress } from "./address.js";
import { withDownload } from "./download.js";
import { Remote } from "./remote.js";
import { RUN_REFS } from "./run-ref.js";

/** What tells a clone of one repository from a clone of another, on any machine. It holds no login. */
export interface Clone {
  /** The top of its main checkout. */
  folder: string;
  /** Of its remote: `host/path`, or an absolute path. */
  address?: string;
  /** The id in its git config. */
  id?: string;
  /** Where the line of first parents ends. A shallow or empty clone has none. */
  firstCommit?: string;
}

export interface CloneReader {
  place: Omit<Clone, "firstCommit">;
  /** It walks the whole history. */
  firstCommit(): Promise<string | undefined>;
  hasAnyOf(commits: readonly string[]): Promise<boolean>;
  /** It is the only call that reaches the remote. */
  remoteHoldsAnyOf(runs: readonly SentRun[]): Promise<boolean>;
}

/** Ids such as `issue-12` recur in many repositories, so a run is also known by a commit that was sent with it. */
export interface SentRun {
  runId: string;
  commit: string;
}

const MAX_FETCHED_RUNS = 20;

async function holdsAnyOf(runs: readonly SentRun[], options: { cwd: string; remote: string }): Promise<boolean> {
  const stateDir = await mkdtemp(join(tmpdir(), "espalier-remote-"));
  try {
    const checkout = await openCheckout({ cwd: options.cwd, stateDir });
    const remote = await Remote.open(checkout, options.remote);
    const tips = await remote.list([`${RUN_REFS}*`]);
    const named = runs
      .map(({ runId, commit }) => ({ ref: RUN_REFS + runId, commit }))
      .filter(({ ref }) => tips.has(ref))
      .slice(0, MAX_FETCHED_RUNS);
    const store = await Store.open(stateDir, checkout);
    const refs = named.map(({ ref }) => ref);
    return await withDownload({ store, checkout, remote }, refs, async ({ source }) => {
      for (const { ref, commit } of named)
        if (await isAncestor(borrowing(store, source), commit, tips.get(ref))) return true;
      return false;
    });
  } finally {
    await removeTree(stateDir);
  }
}

/** Undefined outside a checkout. Where the clone has only one remote, that counts, whatever its name. It writes nothing. */
export async function readClone(options: { cwd: string; remote: string }): Promise<CloneReader | undefined> {
  const root = await findCheckout(options.cwd);
  if (!root) return undefined;
  const git = new Git(root);
  const names = (await git.text(["remote"])).split("\n").filter(Boolean);
  const remote = names.length === 1 ? names[0] : names.find((name) => name === options.remote);
  const repository = repositoryAt(root);
  const [folder = root] = repository ? checkoutsOf(repository) : [];
  const url = remote && (await git.text(["remote", "get-url", "--", remote]));
  return {
    place: { folder, ...(url && { address: plainAddress(url, folder) }), ...(repository?.id && { id: repository.id }) },
    async firstCommit() {
      if ((await git.text(["rev-parse", "--is-shallow-repository"])) === "true") return undefined;
      // The remote's default branch goes first, since HEAD may be on a branch with a history of its own.
      for (const start of remote ? [`refs/remotes/${remote}/HEAD`, "HEAD"] : ["HEAD"]) {
        const first = await git.text(["rev-list", "--first-parent", "--max-parents=0", start, "--"], { accept: [128] });
        if (first) return first;
      }
      return undefined;
    },
    hasAnyOf: async (commits) => (await presentCommits(git, commits)).size > 0,
    remoteHoldsAnyOf: async (runs) => remote !== undefined && holdsAnyOf(runs, { cwd: root, remote }),
  };
}
