import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { WorkspaceError } from "../errors.js";
import { flush, removeTree, writeDurably } from "../files.js";
import { asLines, Git, NO_USER_CONFIG } from "../git/command.js";
import { type FileRules, writeGitFolder } from "../git/folder.js";
import { type Difference, type Listing, listingAfter, parseDiff, parseTree } from "../git/listing.js";
import { buildTree, type TreeRecipe } from "../git/staging.js";
import type { AttemptName, Identity, Range } from "../types.js";
import { lfsFolderOf, readPointers } from "./lfs.js";
import { isGone, isLocked, thisProcess, withLock } from "./ownership.js";

const CACHED_LISTINGS = 4;
const CACHED_ANSWERS = 256;
const LONGEST_CACHED_ANSWER = 65_536;
const POLL_MS = 20;
/** How long `exclusively` waits for the steps under way, during which it keeps new ones waiting. */
const PATIENCE_MS = 10_000;

function folderOf(stateDir: string, { root, objectFormat }: { root: string; objectFormat: string }): string {
  return join(stateDir, "checkouts", createHash("sha256").update(`${objectFormat} ${root}`).digest("hex").slice(0, 12));
}

const variablesOf = ({ author, committer }: Identity): Record<string, string> => ({
  GIT_AUTHOR_NAME: author.name,
  GIT_AUTHOR_EMAIL: author.email,
  GIT_COMMITTER_NAME: committer.name,
  GIT_COMMITTER_EMAIL: committer.email,
});

/** The private repository of one checkout. It has its own copy of every object, and reads no setting of the user's. */
export class Store {
  /** Holds the repository, the worktrees and scratch space. */
  readonly folder: string;
  readonly gitDir: string;
  readonly objects: string;
  readonly objectFormat: string;
  readonly idLength: number;
  readonly git: Git;
  /** Whose name new commits carry. Without one they are Espalier's. */
  identity: () => Promise<Identity | undefined> = async () => undefined;
  readonly #commits = new Set<string>();
  readonly #answers = new Map<string, string>();
  readonly #listings = new Map<string, Listing>();

  private constructor(folder: string, objectFormat: string) {
    this.folder = folder;
    this.gitDir = join(folder, "repository.git");
    this.objects = join(this.gitDir, "objects");
    this.objectFormat = objectFormat;
    this.idLength = objectFormat === "sha1" ? 40 : 64;
    this.git = new Git(this.gitDir, { ...NO_USER_CONFIG, GIT_DIR: this.gitDir, GIT_ATTR_NOSYSTEM: "1" });
  }

  static async open(stateDir: string, checkout: { root: string; objectFormat: string }): Promise<Store> {
    const store = new Store(folderOf(stateDir, checkout), checkout.objectFormat);
    const scratch = join(store.folder, "scratch");
    await mkdir(scratch, { recursive: true, mode: 0o700 });
    if (!existsSync(store.gitDir)) await store.#create();
    for (const name of await readdir(scratch)) {
      if (await isGone(name.split(".")[0] ?? "")) await removeTree(join(scratch, name)).catch(() => {});
    }
    return store;
  }

  /** The store of the checkout at `root`, if it has one. It writes nothing, and does not look at the checkout. */
  static existing(stateDir: string, root: string): Store | undefined {
    return ["sha1", "sha256"]
      .map((objectFormat) => new Store(folderOf(stateDir, { root, objectFormat }), objectFormat))
      .find(({ gitDir }) => existsSync(gitDir));
  }

  async #create(): Promise<void> {
    // Keeps all this out of `git status` when the state folder is inside a checkout.
    await writeFile(join(this.folder, ".gitignore"), "*\n");
    await this.withScratch(async (scratch) => {
      const fresh = join(scratch, "git");
      writeGitFolder(fresh, { objectFormat: this.objectFormat, config: { core: { bare: "true" } } });
      await mkdir(join(fresh, "objects/pack"));
      await Promise.all(["HEAD", "config", "."].map((name) => flush(join(fresh, name))));
      await rename(fresh, this.gitDir).catch((error) => {
        if (!existsSync(this.gitDir)) throw error;
      });
      await flush(this.folder);
    });
  }

  async withScratch<T>(work: (folder: string) => Promise<T>): Promise<T> {
    const folder = await mkdtemp(join(this.folder, "scratch", `${await thisProcess()}.`));
    try {
      return await work(folder);
    } finally {
      await removeTree(folder);
    }
  }

  /**
   * Runs a step that relies on objects before a ref leads to them, so that none is collected meanwhile. Its scratch
   * folder announces it. Such steps must not nest.
   */
  async whileInUse<T>(work: () => Promise<T>): Promise<T> {
    for (;;) {
      const done = await this.withScratch(async () =>
        (await isLocked(this.#collectLock)) ? null : { value: await work() },
      );
      if (done) return done.value;
      while (await isLocked(this.#collectLock)) await sleep(POLL_MS);
    }
  }

  /** Runs `work` while no process is inside `whileInUse`. Gives undefined, without running it, if one stays there. */
  exclusively<T>(work: () => Promise<T>): Promise<T | undefined> {
    return withLock(this.#collectLock, async () => {
      for (const deadline = performance.now() + PATIENCE_MS; performance.now() < deadline; await sleep(POLL_MS)) {
        const users = await readdir(join(this.folder, "scratch"));
        if ((await Promise.all(users.map((name) => isGone(name.split(".")[0] ?? "")))).every(Boolean)) return work();
      }
      return undefined;
    });
  }

  get #collectLock(): string {
    return join(this.folder, "collect-lock");
  }

  /** Git on the files in `workTree`, with this store's objects and a git folder, `gitDir`, that only we write. */
  view({ gitDir, workTree, rules }: { gitDir: string; workTree: string; rules: FileRules }): Git {
    writeGitFolder(gitDir, { objectFormat: this.objectFormat, config: {}, rules });
    return new Git(workTree, {
      ...NO_USER_CONFIG,
      GIT_DIR: gitDir,
      GIT_WORK_TREE: workTree,
      GIT_OBJECT_DIRECTORY: this.objects,
      GIT_SHALLOW_FILE: join(this.gitDir, "shallow"),
    });
  }

  /** Writes a tree. Give a `view` when the recipe reads files. */
  buildTree(recipe: TreeRecipe, git: Git = this.git): Promise<string> {
    return this.withScratch((scratch) =>
      buildTree(git.with({ GIT_INDEX_FILE: join(scratch, "index") }), this.idLength, recipe),
    );
  }

  /** The full id of a commit. Throws `unknown_commit`. */
  async resolve(name: string): Promise<string> {
    if (this.#commits.has(name)) return name;
    const args = ["rev-parse", "--verify", "--quiet", "--end-of-options", `${name}^{commit}`];
    const id = await this.git.text(args, { accept: [1, 128] });
    if (id.length !== this.idLength) {
      throw new WorkspaceError(
        "unknown_commit",
        `${this.gitDir} has no commit "${name}". If its run was discarded, the change is gone. If it was pruned, the change is in your files and on its branch. Otherwise use the checkout and the state folder that the run started with.`,
      );
    }
    this.#commits.add(id);
    return id;
  }

  async resolveRange({ from, to }: Range): Promise<Range> {
    return { from: await this.resolve(from), to: await this.resolve(to) };
  }

  async listing(commit: string): Promise<Listing> {
    const listing = this.#listings.get(commit) ?? (await this.#list(commit));
    this.#listings.delete(commit);
    this.#listings.set(commit, listing);
    for (const stale of [...this.#listings.keys()].slice(0, -CACHED_LISTINGS)) this.#listings.delete(stale);
    return listing;
  }

  /** The commits of a run differ little, so a listing is usually made from the last one. */
  async #list(commit: string): Promise<Listing> {
    const last = [...this.#listings].at(-1);
    // The last commit may have been pruned since.
    const changes = last && (await this.diff({ from: last[0], to: commit }).catch(() => undefined));
    if (last && changes) return listingAfter(last[1], changes);
    return parseTree(await this.git.fields(["ls-tree", "-r", "-z", commit]));
  }

  /** What git says of objects that `args` name by their full `ids`. That never changes, so recent answers are kept. */
  async lookUp(ids: readonly string[], args: string[]): Promise<string> {
    const key = args.join(" ");
    const known = this.#answers.get(key);
    if (known !== undefined) return known;
    const answer = (await this.git.run(args)).bytes.toString("latin1");
    if (
      answer.length <= LONGEST_CACHED_ANSWER &&
      ids.every((id) => id.length === this.idLength && /^[\da-f]+$/.test(id))
    ) {
      if (this.#answers.size >= CACHED_ANSWERS) this.#answers.clear();
      this.#answers.set(key, answer);
    }
    return answer;
  }

  async treeOf(commit: string): Promise<string> {
    return (await this.lookUp([commit], ["rev-parse", `${commit}^{tree}`])).trim();
  }

  /** Compares two commits or trees. No attribute applies, so a commit cannot pass its text off as binary. */
  async diff({ from, to }: Range, { countLines = false } = {}): Promise<Difference[]> {
    const counts = countLines ? ["--numstat"] : [];
    const args = ["diff-tree", "-r", "-z", "--no-renames", "--raw", ...counts, from, to];
    const differences = parseDiff((await this.lookUp([from, to], args)).split("\0").slice(0, -1));
    if (!countLines || !existsSync(lfsFolderOf(this))) return differences;
    // The lines of an LFS pointer say nothing about its file.
    const idsOf = ({ before, after }: Difference): string[] => [before, after].flatMap((entry) => entry?.id ?? []);
    const pointers = await readPointers(this.git, differences.flatMap(idsOf));
    return differences.map((one) => (idsOf(one).some((id) => pointers.has(id)) ? { ...one, lines: null } : one));
  }

  /** `date` is in seconds since the epoch, by default now. `identity` takes the place of the store's, and null is Espalier's. */
  async commit(options: {
    tree: string;
    parents: readonly string[];
    message: string;
    date?: number;
    identity?: Identity | null;
  }): Promise<string> {
    const { identity = await this.identity() } = options;
    const date = `@${options.date ?? Math.floor(Date.now() / 1000)} +0000`;
    const id = await this.git.text(["commit-tree", options.tree, ...options.parents.flatMap((id) => ["-p", id])], {
      input: Buffer.from(`${options.message.replaceAll("\0", "").trimEnd()}\n`),
      env: { ...(identity && variablesOf(identity)), GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date },
    });
    this.#commits.add(id);
    return id;
  }

  /** Makes the commit the latest work of an attempt. */
  async keepAttempt(attempt: AttemptName, commit: string): Promise<void> {
    await this.keep(attemptRefsOf(attempt), commit, attempt.name);
  }

  /** The latest work of an attempt, from its parent. */
  async workOf(attempt: AttemptName): Promise<Range | undefined> {
    const ref = `${attemptRefsOf(attempt)}/${attempt.name}`;
    const [from, to] = (await this.git.text(["for-each-ref", "--format=%(parent) %(objectname)", ref])).split(" ");
    return from && to ? { from, to } : undefined;
  }

  /** Points the ref `<folder>/<name>` at the commit, durably. No lock is involved, so a crash leaves none behind. */
  async keep(folder: string, commit: string, name = commit): Promise<string> {
    const ref = `${folder}/${name}`;
    const path = join(this.gitDir, ref);
    if (await mkdir(dirname(path), { recursive: true })) {
      for (let above = dirname(folder); above !== "."; above = dirname(above)) await flush(join(this.gitDir, above));
    }
    await writeDurably(path, `${commit}\n`);
    return ref;
  }
}

/** The folder of a run's refs. Throws unless the id can also be part of a branch name. */
export function refsOf(runId: string): string {
  if (!/^[\p{L}\p{N}_][\p{L}\p{N}_.+=@-]{0,127}$/u.test(runId) || /\.\.|\.$|\.lock$/.test(runId)) {
    throw new WorkspaceError(
      "invalid_argument",
      `The run id "${runId}" cannot name a git branch. Use up to 128 letters, digits, "-" and "_".`,
    );
  }
  return `refs/espalier/${runId}`;
}

/** The folder of the ref that keeps an attempt's work. Throws unless the attempt's name can be that ref's. */
function attemptRefsOf({ runId, name }: AttemptName): string {
  if (!/^\w[\w-]{0,127}$/.test(name)) {
    throw new WorkspaceError("invalid_argument", `"${name}" cannot name an attempt. Use letters, digits, "-" and "_".`);
  }
  return `${refsOf(runId)}/attempts`;
}

/** Those of `ids` that `git` has no object for. */
export async function missingObjects(git: Git, ids: readonly string[]): Promise<string[]> {
  if (ids.length === 0) return [];
  const args = ["cat-file", "--buffer", "--batch-check=%(objectname)"];
  const lines = await git.lines(args, { input: asLines([...new Set(ids)]) });
  return lines.filter((line) => line.endsWith(" missing")).map((line) => line.slice(0, -" missing".length));
}
