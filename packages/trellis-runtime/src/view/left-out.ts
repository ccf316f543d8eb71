// What a person is told about the files and variables that a run, its change or its branch leaves out.

import { listPaths } from "@espalier/trellis-ir";
import type { LeftOutFile } from "@espalier/workspace";
import type { RunEvent } from "../journal/events.js";
import type { RunReport, RunView } from "./projection.js";

const reasons: Record<LeftOutFile["reason"], string> = { secret: "look like secrets", large: "are very large" };

/** The warnings that an event gives. A snapshot warns of the files and the contents that it lacks. */
export function warningsIn(event: RunEvent): string[] {
  if (event.type === "run.warning") return [event.message];
  if (event.type !== "workspace.created") return [];
  const { leftOut = [], missingLfsFiles, encryptedFiles } = event.snapshot;
  const untracked = Object.entries(reasons).flatMap(([reason, words]) => {
    const paths = leftOut.filter((file) => file.reason === reason).map(({ path }) => path);
    if (paths.length === 0) return [];
    return `Untracked files that ${words} are left out of the run: ${listPaths(paths)}. If agents or checks need one, name it in the config's "include".`;
  });
  return [
    ...untracked,
    missingLfsFiles &&
      `The run has only pointers for these Git LFS files, since your repository lacks their contents: ${listPaths(missingLfsFiles)}. If agents or checks need one, run "git lfs pull" and start again.`,
    encryptedFiles &&
      `The run has these files only in their encrypted form: ${listPaths(encryptedFiles)}. If agents or checks need one, name it in the config's "include".`,
  ].filter((warning) => typeof warning === "string");
}

/** Names them all, since any one may be what a skipped test wanted. */
export function withheldNotes({ withheldVariables: names = [] }: RunView): string[] {
  if (names.length === 0) return [];
  return [
    `Commands ran without these variables, which look secret: ${names.join(", ")}. If the checks need one, name it in the config: sandbox: { env: ["NAME"] }`,
  ];
}

/** How the run's branch differs from the user's last commit plus the run's change. */
export function branchNotes({ snapshot, head, uncommitted }: RunView): string[] {
  if (!snapshot || !head || snapshot.commit === snapshot.userHead) return [];
  if (!uncommitted) return ["The run began with your uncommitted work, which diff and apply leave out."];
  const { edited, untracked } = uncommitted;
  return [
    edited.length > 0 &&
      `The branch begins with a commit of your uncommitted edits to ${listPaths(edited)}. Diff and apply leave that commit out.`,
    untracked.length > 0 &&
      `The run and its checks had untracked files that the branch lacks: ${listPaths(untracked)}. Commit any that the change needs.`,
  ].filter((note) => typeof note === "string");
}

/** For each task that was to change files: those that it wrote and that no branch gets. */
export function unsavedNotes({ tasks }: RunReport): string[] {
  return tasks.flatMap(({ id, status, descriptor: { meta }, attempts }) => {
    const { leftOut, change } = attempts.at(-1) ?? {};
    if (status === "discarded" || (meta.trellis && meta.trellis.work !== "execute")) return [];
    const name = meta.trellis?.node ?? id;
    return [
      leftOut &&
        `${name} wrote files that were not saved, because they are ignored by git, installed or copied in: ${listPaths(leftOut)}`,
      change?.nestedRepositories &&
        `${name} edited ${listPaths(change.nestedRepositories)}, and a branch cannot hold the files of a submodule or nested repository. Start a run in that folder, or give the diff of the change ${change.commit.slice(0, 10)} to "git apply".`,
    ].filter((note) => typeof note === "string");
  });
}
