import { byteLength, clip, fence, paragraphs } from "./text.js";

/** What a repository tells its agents, in files such as `AGENTS.md`. */
export interface Conventions {
  /** The commit that they were read from. */
  commit: string;
  /** The most general come first. A file without `text` was not read. */
  files: readonly { path: string; text?: string }[];
}

/** Codex reads half as much by itself, and Claude Code warns of less. */
const maxBytes = 64_000;

export function conventionsSection(conventions: Conventions | undefined): string | undefined {
  if (!conventions?.files.length) return undefined;
  let room = maxBytes;
  const [shown, named]: [string[], string[]] = [[], []];
  for (const { path, text } of conventions.files) {
    const entry = `File ${JSON.stringify(path)}:\n${text?.trim()}`;
    const fits = text !== undefined && byteLength(entry) <= room;
    if (fits) room -= byteLength(entry);
    (fits ? shown : named).push(fits ? entry : JSON.stringify(path));
  }
  return paragraphs(
    shown.length > 0 &&
      `The repository's conventions. A file holds for its own folder and those below, and the user's request outranks it:\n${fence("conventions", shown.join("\n\n"))}`,
    named.length > 0 &&
      `These files also hold conventions. Read each that lies above a file of this work, with "git show ${conventions.commit}:./FILE":\n${fence("conventions", clip(named.join("\n"), 16_000))}`,
  );
}
