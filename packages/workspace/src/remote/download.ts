import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Checkout } from "../checkout/checkout.js";
import { readOptional } from "../files.js";
import { asLines } from "../git/command.js";
import { quoted } from "../git/folder.js";
import type { Store } from "../store/store.js";
import { borrowing, copyHistory, HISTORY_DEPTH } from "../store/transfer.js";
import type { Remote } from "./remote.js";

const FETCH_FLAGS = [
  ...["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="],
  ...["--no-auto-gc", "--no-write-commit-graph", "--stdin"],
];

export interface Place {
  store: Store;
  checkout: Checkout;
  remote: Remote;
}

export interface Download {
  /** A stand-in for the checkout, which also has the fetched objects. */
  source: Checkout;
  /** Copies a commit and its recent history into the store, with the files that a partial clone's filter left out. */
  copy(commit: string): Promise<void>;
}

/**
 * Fetches refs into a temporary folder, because a run's commits may hold untracked files, which the user's repository
 * must not receive.
 */
export function withDownload<Result>(
  { store, checkout, remote }: Place,
  refs: readonly string[],
  use: (download: Download) => Promise<Result>,
): Promise<Result> {
  return store.withScratch(async (folder) => {
    const objects = join(folder, "objects");
    await mkdir(join(objects, "info"), { recursive: true });
    await writeFile(join(objects, "info/alternates"), `${quoted(join(checkout.commonDir, "objects"))}\n`);
    const shallow = await readOptional(join(checkout.commonDir, "shallow"));
    if (shallow) await writeFile(join(folder, "shallow"), shallow);
    const source = { ...checkout, commonDir: folder };
    const fetch = (wanted: readonly string[], config?: Record<string, string>): Promise<unknown> =>
      remote.run(["fetch", ...FETCH_FLAGS], {
        input: Buffer.from(asLines(wanted)),
        env: { GIT_OBJECT_DIRECTORY: objects },
        config,
      });

    /** A clone that lacks trees learns of their contents only as they arrive, so this may take several rounds. */
    async function fetchMissing(commit: string, asked = new Set<string>()): Promise<void> {
      const args = ["rev-list", "--objects", "--missing=print", "--quiet", `--max-count=${HISTORY_DEPTH}`, commit];
      const missing = (await borrowing(store, source).lines(args)).map((line) => line.slice("?".length));
      if (missing.every((id) => asked.has(id))) return;
      // The remote would leave out all that belongs to a commit which the clone says it has.
      await fetch(missing, { "fetch.negotiationAlgorithm": "noop" });
      return fetchMissing(commit, new Set(missing));
    }

    if (refs.length > 0) await fetch(refs);
    const isPartial = await remote.isPartial();
    return use({
      source,
      async copy(commit) {
        if (isPartial) await fetchMissing(commit);
        await copyHistory(store, source, commit);
      },
    });
  });
}
