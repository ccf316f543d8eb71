/**
 * The normal form of a workspace-relative prefix: `./src//a/` becomes `src/a`, and `.` is the whole workspace.
 * Null for a path that is absolute, climbs with `..`, or is a glob. A final `/**` names the folder itself.
 */
export function normalizePath(path: string): string | null {
  const plain = path.replace(/\/\*\*$/, "");
  if (plain.trim() === "" || /^(\/|~|[A-Za-z]:)|[\\*\0]/.test(plain)) return null;
  const parts = plain.split("/").filter((part) => part !== "" && part !== ".");
  return parts.includes("..") ? null : parts.join("/") || ".";
}

/** By whole segments, so `src/a` does not admit `src/ab`. Accents match however they are encoded. */
export function isUnder(path: string, prefixes: readonly string[]): boolean {
  const inner = `${path.normalize()}/`;
  return prefixes.some((prefix) =>
    prefix === "." ? !inner.startsWith("../") : inner.startsWith(`${prefix.normalize()}/`),
  );
}
