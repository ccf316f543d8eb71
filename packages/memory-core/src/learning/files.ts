// Which files a lesson is about, and whether they are still the files that it was learned on.

import { z } from "zod";
import type { ChangedFiles } from "../block.js";
import type { MemoryRecord } from "../store/contract.js";

/** The texts of those of the paths that exist. The text of one that is too large to read is empty. */
export type ReadFiles = (paths: readonly string[]) => Promise<ReadonlyMap<string, string>>;

const maxFiles = 5;
const sampleSize = 16;
/** A file that keeps less than this share of its lines was rewritten. */
const leastShareKept = 1 / 3;
/** Fewer lines cannot tell an edit from a rewrite. */
const leastLines = 3;

/** FNV-1a. A recall may hash the lines of a hundred files, and a collision costs little. */
function hashOf(line: string): string {
  let hash = 0x811c9dc5;
  for (let at = 0; at < line.length; at++) hash = Math.imul(hash ^ line.charCodeAt(at), 0x01000193);
  return (hash >>> 0).toString(36).slice(-5);
}

/** Spacing, quotes and final punctuation are left out, since a formatter changes those. */
function hashesOfLines(text: string): Set<string> {
  const lines = text.includes("\0") ? [] : text.split("\n").map((line) => line.replace(/[\s"'`;,]+/g, ""));
  return new Set(lines.filter((line) => line.length > 3).map(hashOf));
}

/** A sample of a file's lines. It needs no git object, so it serves in every clone and after a prune. */
const sampleOf = (text: string): string => [...hashesOfLines(text)].sort().slice(0, sampleSize).join(" ");

function isKept(sample: string, lines: ReadonlySet<string>): boolean {
  const hashes = sample.split(" ");
  return (
    hashes.length < leastLines || hashes.filter((hash) => lines.has(hash)).length >= hashes.length * leastShareKept
  );
}

function parsed<Value>(json: string | undefined, schema: z.ZodType<Value>): Value | undefined {
  try {
    return schema.parse(JSON.parse(json ?? ""));
  } catch {
    return undefined;
  }
}

const [pathsSchema, samplesSchema] = [z.array(z.string()), z.record(z.string(), z.array(z.string()))];

export const filesOf = ({ metadata }: Pick<MemoryRecord, "metadata">): string[] =>
  parsed(metadata?.files, pathsSchema) ?? [];

/** The files among `paths` that a text names, by their path or by an end of it that no other file has. */
function namedIn(text: string, paths: readonly string[]): string[] {
  const words = text.match(/[\p{L}\p{N}_@./-]+/gu) ?? [];
  const names = words.map((word) => word.replace(/^\.\/|\.+$/g, "")).filter((word) => /[./]/.test(word));
  return [...new Set(names)].flatMap((name) => {
    const found = paths.includes(name) ? [name] : paths.filter((path) => path.endsWith(`/${name}`));
    return found.length === 1 ? found : [];
  });
}

/** The files on which something was learned. All paths start at the top of the repository. */
export interface LearnedOn {
  /** Of all files, as the task left them. */
  paths: readonly string[];
  /** Those that the task changed. */
  changed: readonly string[];
  /** As the task left them, and as the run found them. */
  after: ReadFiles;
  before: ReadFiles;
}

export const filesNamedIn = (text: string, { changed, paths }: LearnedOn): string[] => [
  ...new Set([...namedIn(text, changed), ...namedIn(text, paths)]),
];

/**
 * Gives a memory its files: those that it names, or else those that its task changed. The user may never apply the
 * change, so both versions of each are sampled, and a file that the change added counts only where there is no other.
 */
export async function withFiles(record: MemoryRecord, named: readonly string[], on: LearnedOn): Promise<MemoryRecord> {
  const candidates = (named.length > 0 ? named : on.changed).slice(0, 4 * maxFiles);
  if (candidates.length === 0) return record;
  const [after, before] = await Promise.all([on.after(candidates), on.before(candidates)]);
  const lasting = candidates.filter((path) => after.has(path));
  const old = lasting.filter((path) => before.has(path));
  const takesNew = record.metadata?.outcome !== "failed" && (named.length > 0 || old.length === 0);
  const files = (takesNew ? lasting : old).slice(0, maxFiles);
  if (files.length === 0) return record;
  const samples = files.map((path) => {
    const texts = [after, before].flatMap((version) => version.get(path) ?? []);
    return [path, [...new Set(texts.map(sampleOf))]];
  });
  const blobs = JSON.stringify(Object.fromEntries(samples));
  return { ...record, metadata: { ...record.metadata, files: JSON.stringify(files), blobs } };
}

/** For each memory, those of its files that are gone or were rewritten, if any are. */
export async function changedFilesOf(
  memories: readonly Pick<MemoryRecord, "metadata">[],
  read: ReadFiles,
): Promise<(ChangedFiles | undefined)[]> {
  const paths = [...new Set(memories.flatMap(filesOf))];
  const texts = paths.length > 0 ? await read(paths) : [];
  const lines = new Map(Array.from(texts, ([path, text]) => [path, text ? hashesOfLines(text) : undefined]));
  return memories.map((memory) => {
    const samples = new Map(Object.entries(parsed(memory.metadata?.blobs, samplesSchema) ?? {}));
    const gone = filesOf(memory).filter((path) => !lines.has(path));
    const rewritten = filesOf(memory).filter((path) => {
      const [now, then = []] = [lines.get(path), samples.get(path)];
      return now && then.length > 0 && !then.some((sample) => isKept(sample, now));
    });
    return gone.length + rewritten.length > 0 ? { gone, rewritten } : undefined;
  });
}
