import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Checkout } from "../checkout/checkout.js";
import { readOptional } from "../files.js";
import { quoted } from "../git/folder.js";
import type { Store } from "../store/store.js";
import type { Remote } from "./remote.js";

const FETCH_FLAGS = [
  ...["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="],
  ...["--no-auto-gc", "--no-write-commit-graph"],
];

/**
 * Fetches a ref into a temporary folder, because a run's commits may hold untracked files, which the user's repository
 * must not receive. `use` is given a stand-in for the checkout, from which the fetched objects can be copied.
 */
export function withDownload(
  { store, checkout, remote }: { store: Store; checkout: Checkout; remote: Remote },
  ref: string,
  use: (source: Checkout) => Promise<void>,
): Promise<void> {
  return store.withScratch(async (folder) => {
    const objects = join(folder, "objects");
    await mkdir(join(objects, "info"), { recursive: true });
    await writeFile(join(objects, "info/alternates"), `${quoted(join(checkout.commonDir, "objects"))}\n`);
    const shallow = await readOptional(join(checkout.commonDir, "shallow"));
    if (shallow) await writeFile(join(folder, "shallow"), shallow);
    await remote.run(["fetch", ...FETCH_FLAGS], { refs: [ref], env: { GIT_OBJECT_DIRECTORY: objects } });
    await use({ ...checkout, commonDir: folder });
  });
}
