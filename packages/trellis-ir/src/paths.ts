/** For a path that a model names. */
export const maxPathLength = 1024;

/**
 * The normal form of a workspace-relative prefix: `./src//a/` becomes `src/a`, and `.` is the whole workspace.
 * Null for a path that is absolute, climbs with `..`, is a glob or is too long. A final `/**` names the folder itself.
 */
export function normalizePath(path: string): string | null {
  if (path.length > maxPathLength) return null;
  const plain = path.replace(/\/\*\*$/, "");
  if (plain.trim() === "" || /^(\/|~|[A-Za-z]:)|[\\*\0]/.test(plain)) return null;
  const parts = plain.split("/").filter((part) => part !== "" && part !== ".");
  return parts.includes("..") ? null : parts.join("/") || ".";
}

/** A test of whether a path is under one of these, by whole segments: `src/a` does not admit `src/ab`. */
export function under(prefixes: readonly string[]): (path: string) => boolean {
  // Accents match however they are encoded.
  const folders = prefixes.map((prefix) => `${prefix.normalize()}/`);
  return (path) => {
    const inner = `${path.normalize()}/`;
    return folders.some((folder) => (folder === "./" ? !inner.startsWith("../") : inner.startsWith(folder)));
  };
}

/** Names a few files and counts the rest. */
export function listPaths(paths: readonly string[]): string {
  return paths.slice(0, 10).join(", ") + (paths.length > 10 ? ` and ${paths.length - 10} more` : "");
}
