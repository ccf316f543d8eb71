import { posix } from "node:path";

/**
 * A path with one character for each byte, so that a name which is not UTF-8 survives. Unless a comment says
 * otherwise it is relative to the top of the checkout.
 */
export type BytePath = string;

/** Most paths read the same either way, and a repository has tens of thousands to convert. */
const isAscii = (text: string): boolean => !/[^ -~]/.test(text);

export const toBytes = (text: string): BytePath => (isAscii(text) ? text : Buffer.from(text).toString("latin1"));
export const toText = (path: BytePath): string => (isAscii(path) ? path : Buffer.from(path, "latin1").toString());

/** The form of an absolute `BytePath` that `node:fs` takes. */
export const raw = (path: BytePath): Buffer => Buffer.from(path, "latin1");
export const onDisk = (root: string, path: BytePath): Buffer => raw(path ? `${toBytes(root)}/${path}` : toBytes(root));

export const childOf = (folder: BytePath, name: BytePath): BytePath => (folder ? `${folder}/${name}` : name);
export const nameOf = (path: BytePath): BytePath => path.slice(path.lastIndexOf("/") + 1);
export const parentOf = (path: BytePath): BytePath => path.slice(0, Math.max(0, path.lastIndexOf("/")));

/** The folders above a relative path, outermost first. */
export function ancestorsOf(path: BytePath): BytePath[] {
  const folders: BytePath[] = [];
  for (let end = path.indexOf("/"); end >= 0; end = path.indexOf("/", end + 1)) folders.push(path.slice(0, end));
  return folders;
}

/** An absolute path and the folders above it, innermost first. */
export function foldersUpFrom(path: string): string[] {
  return path === posix.dirname(path) ? [path] : [path, ...foldersUpFrom(posix.dirname(path))];
}

/** True when `path` is `folder` or lies below it. Both are normalised, and both absolute or both relative. */
export function isWithin(folder: string, path: string): boolean {
  return path === folder || folder === "" || path.startsWith(folder.endsWith("/") ? folder : `${folder}/`);
}

/** Each path once, without those that lie in another. */
export const outermost = (paths: readonly string[]): string[] =>
  [...new Set(paths)].filter((path) => !paths.some((other) => other !== path && isWithin(other, path)));

/** True when `path` or a folder above it is one of `roots`. */
export function isUnderAny(roots: ReadonlySet<BytePath>, path: BytePath): boolean {
  return roots.has(path) || ancestorsOf(path).some((folder) => roots.has(folder));
}

/** Turns a caller's path, relative to the subfolder `prefix`, into a `BytePath`. Null if no commit can hold it. */
export function fromCaller(prefix: BytePath, path: string): BytePath | null {
  if (path === "" || posix.isAbsolute(path) || path.includes("\0")) return null;
  const parts = posix.join(prefix, toBytes(path)).split("/");
  if (parts.some((part) => part === ".." || part.toLowerCase() === ".git")) return null;
  return parts.filter((part) => part !== "" && part !== ".").join("/");
}

/** A final `/` stays. */
export function toCaller(prefix: BytePath, path: BytePath): string {
  if (prefix === "" && path !== "") return toText(path);
  return (toText(posix.relative(`/${prefix}`, `/${path}`)) || ".") + (path.endsWith("/") ? "/" : "");
}

/** The most files of one folder that `inBrief` names. */
export const MOST_NAMED = 3;

/** A sorted list in which a folder, with a final `/`, stands for many files in it. No folder of `shared` does. */
export function inBrief(files: readonly BytePath[], shared: ReadonlySet<BytePath>): BytePath[] {
  const groups = new Map<BytePath, BytePath[]>();
  for (const path of files) {
    const outermost = ancestorsOf(path).find((folder) => !shared.has(folder)) ?? path;
    if (!groups.get(outermost)?.push(path)) groups.set(outermost, [path]);
  }
  return [...groups].flatMap(([folder, inside]) => (inside.length > MOST_NAMED ? `${folder}/` : inside)).sort();
}

/** Escapes the characters that a glob or an ignore rule would interpret. */
export function literalPattern(path: string): string {
  return path.replace(/[\\*?[\] ]/g, "\\$&").replace(/[\r\n]/g, "?");
}
