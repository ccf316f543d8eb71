import { expect, it } from "vitest";
import { write } from "../../test/folders.js";
import { commitAll, git, label, open, repository, summary } from "../../test/repositories.js";
import { findPublished } from "./branch-reader.js";

it.each([
  ["no untracked file", {}],
  ["untracked files", { notes: "private" }],
])("finds the change of a run with %s on its branch, and never what others added", async (_, untracked) => {
  const root = repository({ "a.txt": "a\n", "b.txt": "b\n" });
  write(root, { "a.txt": "uncommitted\n", ...untracked });
  const workspace = await open(root);
  const snapshot = await workspace.snapshot(label);
  const lease = await workspace.lease(snapshot.commit);
  write(lease.dir, { "b.txt": "fixed\n" });
  const { commit: head, files } = await lease.capture(label);
  await lease.release();
  const find = () => findPublished(root, { runId: label.runId, folder: "", snapshot, head, files });
  expect(await find()).toBeUndefined();

  git(root, "checkout", "-qf", await workspace.publish({ runId: label.runId, commit: head }));
  write(root, { "theirs.txt": "more" });
  commitAll(root);
  const { changes, range } = await find();
  expect(summary(await changes.measure(range))).toEqual(["modified b.txt"]);
  expect(String(await changes.patch(range))).toMatch(/^diff --git a\/b.txt.*-b\n\+fixed\n$/s);

  git(root, "reflog", "expire", "--expire=now", "--all");
  expect((await find())?.range).toEqual("notes" in untracked ? undefined : range);
});
