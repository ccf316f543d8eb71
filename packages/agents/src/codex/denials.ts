import { readdirSync } from "node:fs";
import { join } from "node:path";
import { isWithin, type PrivatePaths } from "@espalier/workspace";

/** Links are left out, since denying one would deny whatever it leads to. */
function childrenOf(folder: string): string[] {
  const entries = readdirSync(folder, { withFileTypes: true });
  return entries.filter((entry) => !entry.isSymbolicLink()).map(({ name }) => join(folder, name));
}

/**
 * The paths to deny so that all of `hidden` but `revealed` is unreadable. Codex cannot open a path for reading inside a
 * denied folder, so each folder on the way to one is denied entry by entry, as it stands now.
 */
export function denials({ hidden, revealed }: PrivatePaths): string[] {
  return hidden.flatMap((path) => {
    if (revealed.includes(path)) return [];
    const isOnTheWay = revealed.some((other) => isWithin(path, other));
    return isOnTheWay ? denials({ hidden: childrenOf(path), revealed }) : [path];
  });
}
