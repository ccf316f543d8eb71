import { type BytePath, onDisk } from "../paths.js";
import { asLines, type Git } from "./command.js";
import { quoted } from "./folder.js";

/** The id of each file in `root`, taken byte for byte. With `write` the blobs are stored too. */
export async function hashFiles(
  git: Git,
  { root, paths, write }: { root: string; paths: readonly BytePath[]; write?: boolean },
): Promise<Map<BytePath, string>> {
  if (paths.length === 0) return new Map();
  const input = asLines(paths.map((path) => quoted(onDisk(root, path).toString("latin1"))));
  const ids = await git.lines(["hash-object", ...(write ? ["-w"] : []), "--no-filters", "--stdin-paths"], { input });
  return new Map(paths.map((path, index) => [path, ids[index] ?? ""]));
}

/** The contents of blobs, by id. Those that are absent, or larger than `maxBytes`, are left out. */
export async function readBlobs(git: Git, ids: Iterable<string>, maxBytes = Infinity): Promise<Map<string, Buffer>> {
  const blobs = new Map<string, Buffer>();
  const input = asLines([...new Set(ids)]);
  if (input === "") return blobs;
  const wanted = (await git.lines(["cat-file", "--buffer", "--batch-check"], { input }))
    .map((line) => line.split(" "))
    .filter(([, type, size]) => type === "blob" && Number(size) <= maxBytes);
  if (wanted.length === 0) return blobs;
  const { bytes } = await git.run(["cat-file", "--buffer", "--batch"], {
    input: asLines(wanted.map(([id = ""]) => id)),
  });
  let at = 0;
  for (const [id = "", , size] of wanted) {
    const start = bytes.indexOf("\n", at) + 1;
    blobs.set(id, bytes.subarray(start, start + Number(size)));
    at = start + Number(size) + 1;
  }
  return blobs;
}
