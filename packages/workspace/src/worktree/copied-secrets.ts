// Finds the files of a change that hold the content of one of the user's secret files.

import { createReadStream, existsSync, type Stats, statSync } from "node:fs";
import { join, relative } from "node:path";
import {
  isDotenv,
  isSourceFile,
  LARGEST_SETTINGS_BYTES,
  looksSecret,
  mayBeSecret,
  readIfAllowed,
  tokensIn,
} from "../checkout/left-out.js";
import { listUntracked } from "../checkout/untracked.js";
import { lstatIfPresent } from "../files.js";
import { asLines, Git } from "../git/command.js";
import { type BytePath, isUnderAny, onDisk, toBytes, toText } from "../paths.js";
import { hasSecretName } from "../sandbox/secrets.js";
import { filesBelow } from "../secrets/project.js";
import { secretValuesIn } from "../secrets/values.js";
import type { Store } from "../store/store.js";
import type { Worktree } from "./new-files.js";

/** Shorter content turns up in other files by chance. */
const SHORTEST_CONTENT = 12;
const PLAIN_VALUE = /^["']?([a-z]*|\d+|[a-z]+:\/\/(localhost|127\.0\.0\.1)[\w:/.-]*)["']?$/i;
const MOST_MATCH_BYTES = 4e6;

/** Text from the secret file `source`, with one character for each byte. */
interface Secret {
  source: BytePath;
  text: string;
}

export interface CopiedSecret {
  path: BytePath;
  source: BytePath;
}

/** Those of the worktree's `paths` that hold a secret which was not there before, and which the user has not committed. */
export async function findCopiedSecrets(
  store: Store,
  worktree: Worktree,
  paths: readonly BytePath[],
): Promise<CopiedSecret[]> {
  const { slot, record, tracked } = worktree;
  const secrets = paths.length > 0 ? await readSecrets(worktree) : [];
  if (secrets.length === 0) return [];
  const committed = new Map<Secret, boolean>();
  const copies: CopiedSecret[] = [];
  for (const path of paths) {
    if (!lstatIfPresent(onDisk(slot.root, path))?.isFile()) continue;
    for (const secret of await secretsIn(onDisk(slot.root, path), secrets)) {
      const before = tracked.files.get(path)?.id;
      if (before && (await store.git.run(["cat-file", "blob", before])).bytes.includes(secret.text, "latin1")) continue;
      if (!committed.has(secret)) committed.set(secret, await isCommitted(record.checkout, secret));
      if (committed.get(secret)) continue;
      copies.push({ path, source: secret.source });
      break;
    }
  }
  return copies;
}

/** The secrets of the included files, and of the checkout's other secret files, which an unconfined agent can read. */
async function readSecrets({ slot, record, tracked }: Worktree): Promise<Secret[]> {
  const root = existsSync(record.checkout) ? record.checkout : slot.root;
  const named = new Set(record.include);
  const copies = new Set(record.mirrors.map(({ path }) => path));
  const { visible = [], ignored = [] } = await listUntracked({ git: new Git(record.checkout), statePath: null }).catch(
    () => ({ visible: [], ignored: [] }),
  );
  const candidates = new Set([
    ...named,
    ...[...tracked.files.keys()].filter((path) => record.rules.filters?.smudge.length && isUnderAny(named, path)),
    ...ignored.filter(mayBeSecret),
    ...visible.filter((path) => !isUnderAny(copies, path)),
  ]);
  for (const path of [...copies].filter((copy) => isUnderAny(named, copy))) {
    candidates.add(path);
    for (const file of filesBelow(join(root, toText(path)))) candidates.add(toBytes(relative(root, file)));
  }
  return [...candidates].flatMap((source) => {
    // A tracked file that is included may be stored encrypted.
    const isPlain = tracked.files.has(source) && !mayBeSecret(source) && !isUnderAny(named, source);
    const stats = isPlain ? undefined : followed(root, source);
    if (!stats?.isFile() || stats.size > LARGEST_SETTINGS_BYTES) return [];
    const content = readIfAllowed(root, source);
    const isSecret = looksSecret(source, content);
    const values = isSecret || isUnderAny(named, source) ? valuesIn(source, content) : [];
    const texts = [
      ...values.map(toBytes),
      ...(isSecret ? [...tokensIn(content), ...wholeContent(source, content)] : []),
    ];
    return texts.map((text) => ({ source, text }));
  });
}

/** In source code, what is assigned to a secret's name may be an expression such as `process.env.TOKEN`. */
function valuesIn(source: BytePath, content: Buffer): string[] {
  const values = secretValuesIn(toText(source), content.toString());
  return isSourceFile(source) ? values.filter((value) => !/^[a-z_$]+[.([]/i.test(value)) : values;
}

function followed(root: string, path: BytePath): Stats | undefined {
  try {
    return statSync(onDisk(root, path));
  } catch {
    return undefined;
  }
}

/** A secret file as a copy would hold it, with either kind of line end. Settings that are all ordinary are no secret. */
function wholeContent(source: BytePath, content: Buffer): string[] {
  const text = content
    .toString("latin1")
    .replace(/^\xEF\xBB\xBF/, "")
    .trim();
  const lines = text.split(/\r?\n/);
  if (text.length < SHORTEST_CONTENT || (isDotenv(source) && lines.every(isOrdinarySetting))) return [];
  return [...new Set([text, lines.join("\n"), lines.join("\r\n")])];
}

function isOrdinarySetting(line: string): boolean {
  const [name = "", ...rest] = line.trim().split("=");
  const value = rest.join("=").trim();
  return name.startsWith("#") || (PLAIN_VALUE.test(value) && (value === "" || !hasSecretName(name)));
}

/** Reads the file in pieces, so that one of any size fits in memory. */
async function secretsIn(file: Buffer, secrets: readonly Secret[]): Promise<Secret[]> {
  const overlap = secrets.reduce((longest, { text }) => Math.max(longest, text.length), 0);
  const found = new Set<Secret>();
  let tail = "";
  for await (const piece of createReadStream(file, { encoding: "latin1", highWaterMark: LARGEST_SETTINGS_BYTES })) {
    const text = tail + piece;
    for (const secret of secrets) if (text.includes(secret.text)) found.add(secret);
    tail = text.slice(-overlap);
  }
  return [...found];
}

/** Whether the user's last commit has each line of the text, as it has when a `.env` is a copy of its template. */
async function isCommitted(checkout: string, { text }: Secret): Promise<boolean> {
  if (text.includes("\0")) return false;
  const lines = text.split(/\r?\n/).filter((line) => line.trim() !== "");
  const args = ["grep", "--no-color", "--no-textconv", "--no-recurse-submodules", "-haF", "-f", "-", "HEAD", "--"];
  const matches = await new Git(checkout).run(args, {
    input: asLines(lines),
    accept: [1, 128],
    maxBytes: MOST_MATCH_BYTES,
  });
  return lines.every((line) => matches.bytes.includes(line, "latin1"));
}
