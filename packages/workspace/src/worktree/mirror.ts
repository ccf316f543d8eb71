import { constants, realpathSync, type Stats } from "node:fs";
import { chmod, copyFile, mkdir, readdir, readFile, readlink, symlink, utimes, writeFile } from "node:fs/promises";
import { posix } from "node:path";
import { errnoOf } from "../errors.js";
import { lstatIfPresent, removeTree } from "../files.js";
import { type BytePath, isWithin, raw } from "../paths.js";
import { type Move, mayHoldPaths, relocateLink, relocateText } from "./relocate.js";

/** A file or folder of the checkout that git does not hold, and that a worktree gets a copy of. */
export interface Mirror {
  path: BytePath;
  /** Absolute. Elsewhere when `path` is a link out of the checkout. */
  source: BytePath;
  /** What the copy leaves out, as absolute paths below `source`. */
  skip: BytePath[];
  /** An included path counts as a dependency. */
  kind: "dependency" | "repository" | "ignored";
}

/** The inodes of each copied folder and its source. A rename can swap a folder without touching what is in it. */
export type FolderPairs = Record<BytePath, string>;

/** Brings one copy in line with its source. Paths in here are suffixes: "" for the top, or "/a/b". */
export class MirrorCopy {
  readonly #source: BytePath;
  readonly #copy: BytePath;
  readonly #kind: Mirror["kind"];
  readonly #skip: ReadonlySet<BytePath>;
  readonly #moves: readonly [Move, Move];
  readonly #pairs: FolderPairs;
  readonly #rebuilt = new Set<BytePath>();

  /**
   * `moves` lead from where the source is used to where the copy will be, for the mirror and for the whole checkout. Paths
   * in links and launchers follow them. `pairs` is updated in place.
   */
  constructor(
    options: Pick<Mirror, "source" | "skip" | "kind"> & { copy: BytePath; moves: [Move, Move]; pairs: FolderPairs },
  ) {
    this.#source = options.source;
    this.#copy = options.copy;
    this.#kind = options.kind;
    this.#skip = new Set(options.skip);
    this.#moves = options.moves;
    this.#pairs = options.pairs;
  }

  /** `changed` holds the absolute paths that changed on either side. Null means that any may have. */
  async update(changed: readonly BytePath[] | null): Promise<void> {
    if (!changed || this.#pairs[this.#copy] !== this.#pairOf("")) return this.#rebuild("");
    const suffixes = changed.flatMap((path) => {
      const top = [this.#copy, this.#source].find((folder) => isWithin(folder, path));
      return top === undefined ? [] : path.slice(top.length);
    });
    // Sorted, a folder is put right before anything in it, so that no path leads through a planted link.
    for (const suffix of [...new Set(suffixes)].sort()) {
      if (!this.#isSettled(suffix)) await this.#refresh(suffix);
    }
  }

  #isSettled(suffix: BytePath): boolean {
    for (let at = suffix; ; at = at.slice(0, at.lastIndexOf("/"))) {
      if (this.#rebuilt.has(at) || (at !== suffix && this.#skip.has(this.#source + at))) return true;
      if (at === "") return false;
    }
  }

  async #refresh(suffix: BytePath): Promise<void> {
    const stats = lstatIfPresent(raw(this.#source + suffix));
    const copy = raw(this.#copy + suffix);
    const same = lstatIfPresent(copy)?.isDirectory() && this.#pairs[this.#copy + suffix] === this.#pairOf(suffix);
    if (!stats?.isDirectory() || !same) return this.#rebuild(suffix);

    await chmod(copy, stats.mode | 0o700);
    const wanted = new Set(await this.#namesIn(suffix));
    const present = new Set(await readdir(copy, "latin1"));
    for (const name of new Set([...wanted, ...present])) {
      if (wanted.has(name) !== present.has(name)) await this.#rebuild(`${suffix}/${name}`);
    }
  }

  async #rebuild(suffix: BytePath): Promise<void> {
    this.#rebuilt.add(suffix);
    await removeTree(raw(this.#copy + suffix));
    if (!this.#skip.has(this.#source + suffix)) await this.#create(suffix);
    if (suffix === "") this.#pairs[this.#copy] = this.#pairOf("");
  }

  async #create(suffix: BytePath): Promise<void> {
    const move = { from: this.#source + suffix, to: this.#copy + suffix };
    const stats = lstatIfPresent(raw(move.from));
    const [use] = this.#moves;
    try {
      if (stats?.isDirectory()) await this.#createFolder(suffix, stats);
      else if (stats?.isFile()) await this.#createFile(move, stats);
      else if (stats?.isSymbolicLink()) {
        const target = await readlink(raw(move.from), "latin1");
        const link = { from: use.from + suffix, to: use.to + suffix };
        const moved = use.from === use.to ? target : relocateLink({ link, target, moves: this.#moves, canonical });
        await symlink(raw(moved), raw(move.to));
      }
    } catch (error) {
      // The user's tools may delete a file meanwhile. Its folder then counts as changed at the next lease.
      if (errnoOf(error) === "ENOENT" && !lstatIfPresent(raw(move.from))) return;
      // What the user cannot read, such as a database's folder that a container made, no command of theirs can use.
      if (errnoOf(error) !== "EACCES") throw error;
    }
  }

  async #createFolder(suffix: BytePath, stats: Stats): Promise<void> {
    await mkdir(raw(this.#copy + suffix), stats.mode | 0o700);
    this.#pairs[this.#copy + suffix] = this.#pairOf(suffix);
    const names = await this.#namesIn(suffix);
    await settleAll(names.map((name) => this.#create(`${suffix}/${name}`)));
  }

  async #createFile({ from, to }: Move, stats: Stats): Promise<void> {
    const [use] = this.#moves;
    const moved =
      use.from !== use.to &&
      mayHoldPaths(to, { bytes: stats.size, isGenerated: this.#kind === "ignored" }) &&
      (await oneAtATime(async () => {
        const bytes = await readFile(raw(from), "latin1");
        const relocated = relocateText(bytes, this.#moves);
        if (relocated !== bytes) await writeFile(raw(to), relocated, { encoding: "latin1", mode: stats.mode });
        return relocated !== bytes;
      }));
    if (!moved) await copyFile(raw(from), raw(to), constants.COPYFILE_FICLONE);
    // Python's bytecode and other caches stay valid only with the same times.
    await utimes(raw(to), inSeconds(stats.atimeMs), inSeconds(stats.mtimeMs));
  }

  async #namesIn(suffix: BytePath): Promise<BytePath[]> {
    const folder = this.#source + suffix;
    const names = await readdir(raw(folder), "latin1").catch((error: unknown) =>
      errnoOf(error) === "EACCES" ? [] : Promise.reject(error),
    );
    return names.filter((name) => !this.#skip.has(`${folder}/${name}`));
  }

  #pairOf(suffix: BytePath): string {
    return [this.#source, this.#copy].map((top) => lstatIfPresent(raw(top + suffix))?.ino).join(" ");
  }
}

/** Node sets times in whole microseconds. The half keeps a rounding error from costing one. */
export const inSeconds = (timeMs: number): number => (Math.floor(timeMs * 1000) + 0.5) / 1e6;

/** Resolves the links among the folders of an absolute path, as far as they exist. */
export function canonical(path: BytePath): BytePath {
  try {
    return posix.join(realpathSync.native(raw(posix.dirname(path)), "latin1"), posix.basename(path));
  } catch {
    return path;
  }
}

/** Like `Promise.all`, but nothing is still running when it rejects. */
export async function settleAll(work: readonly Promise<unknown>[]): Promise<void> {
  const failure = (await Promise.allSettled(work)).find((result) => result.status === "rejected");
  if (failure) throw failure.reason;
}

let queue: Promise<unknown> = Promise.resolve();

/** Keeps a folder of many scripts from using up the open-file limit. */
function oneAtATime<T>(work: () => Promise<T>): Promise<T> {
  const result = queue.then(work);
  queue = result.catch(() => {});
  return result;
}
