import { execFileSync } from "node:child_process";
import { Task } from "@espalier/trellis-runtime";
import { unsavedNotes } from "@espalier/trellis-runtime/projection";
import { describe, expect, it } from "vitest";
import { project, writeFiles } from "../../../test-support/project.js";
import { delegate, node, sequence } from "../../../test-support/replies.mjs";
import { editing, run, trellis } from "./harness.js";

const engine = "packages/engine/src";
const files = {
  [`${engine}/a.js`]: "a\n",
  "packages/engine/srcs/b.js": "b\n",
  "other.js": "other\n",
  "ci/job.yml": "job\n",
};
const shell =
  (command) =>
  async ({ workspace }) => {
    execFileSync("sh", ["-ec", command], { cwd: await workspace(), env: { PATH: process.env.PATH } });
  };
const commit = "git -c user.name=A -c user.email=a@example.invalid commit -qam Mine";

describe("an agent admitted for 40 lines under one folder", () => {
  const criticalExecutionPolicy = {
    allowedCategories: ["protocol_core"],
    allowedPathPrefixes: [engine],
    maxChangedLines: 40,
  };
  const critical = { category: "protocol_core", invariant: "Replay holds", estimatedLines: 5 };
  const root = delegate(
    sequence(
      node("core", "sol", "execute", { critical, paths: [engine] }),
      node("review", "terra", "review", { inputs: ["core"] }),
    ),
  );
  const attempt = (command) =>
    trellis({ root, core: shell(command) }, { repo: project(files), criticalExecutionPolicy });

  it.each([
    ["writes 300", `seq 300 >> ${engine}/a.js`, "300 lines; the limit is 40"],
    [
      "edits a folder whose name only starts alike",
      "echo >> packages/engine/srcs/b.js",
      "packages/engine/srcs/b.js, outside",
    ],
    ["renames a file out", `mv ${engine}/a.js moved.js`, "moved.js, outside"],
    ["renames a file in", `mv other.js ${engine}/`, "other.js, outside"],
    ["deletes a file elsewhere", "rm other.js", "other.js, outside"],
    ["changes a mode elsewhere", "chmod +x other.js", "other.js, outside"],
    ["adds a link elsewhere", `ln -s ${engine}/a.js link`, "link, outside"],
    [
      "writes through a link of its own",
      `ln -s ../../../other.js ${engine}/link; echo >> ${engine}/link`,
      "other.js, outside",
    ],
    ["adds a binary", `head -c 9 /dev/zero > ${engine}/blob`, "cannot be counted"],
    ["commits an edit elsewhere itself", `echo >> other.js; ${commit}`, "other.js, outside"],
    [
      "tells git to overlook an edit",
      "git update-index --assume-unchanged other.js; echo >> other.js",
      "other.js, outside",
    ],
  ])("merges nothing if it %s, and its author learns the figures", async (_, command, figures) => {
    const result = await attempt(command);
    expect(result.branch).toBeUndefined();
    expect(result.outcomeOf("core")).toMatchObject({
      code: "policy_violation",
      change: { merged: false, ref: expect.stringMatching(/^refs/) },
    });
    expect(result.callsOf("root")[1].prompt).toContain(figures);
  });

  it("merges 40, though it committed them itself", async () => {
    expect((await attempt(`seq 40 >> ${engine}/a.js; ${commit}`)).output.files).toMatchObject([{ added: 40 }]);
  });
});

it.each(["echo >> ci/job.yml", "rm -r ci; ln -s packages ci"])(
  "a protected path holds against %s, in a plain task too",
  async (command) => {
    const result = await run(<Task id="a" edits run={shell(command)} />, {
      cwd: project(files).cwd,
      protectedPaths: ["ci/job.yml"],
    });
    expect([result.error.code, result.branch]).toEqual(["policy_violation", undefined]);
  },
);

it("an edit in a submodule is saved and refused, not lost", async () => {
  const repo = project(files);
  repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", project({ "lib.js": "lib" }).cwd, "sub");
  repo.git("commit", "-qm", "Add a submodule");
  const result = await trellis(
    { root: delegate(node("fix", "luna", "execute")), fix: editing({ "sub/lib.js": "new" }) },
    { repo },
  );
  expect(result.outcomeOf("fix")).toMatchObject({
    code: "policy_violation",
    summary: expect.stringContaining("submodule"),
  });
  expect(result.output.unmerged[0].files).toEqual(["sub/lib.js"]);
  expect(unsavedNotes(result)).toEqual([expect.stringMatching(/^fix edited sub, and a branch cannot hold/)]);
  for (const id of ["root", "fix"]) expect(result.callsOf(id)[0].prompt).toContain('nested repositories: "sub"');
});

it("a conflicting change can be redone on the new head, from its patch", async () => {
  const both = { tag: "parallel", branches: [node("a", "luna", "execute"), node("b", "luna", "execute")] };
  const script = { root: [delegate(both), delegate(node("redo", "luna", "execute", { inputs: ["b"] }))] };
  const edits = {
    a: editing({ "other.js": "by a\n" }),
    b: editing({ "other.js": "by b\n" }),
    redo: shell("echo by b >> other.js"),
  };
  const result = await trellis({ ...script, ...edits }, { repo: project(files) });
  expect(result.callsOf("redo")[0].prompt).toMatch(/merge_conflict.*NOT in your files.*\+by b/s);
  expect(result.onBranch("other.js")).toBe("by a\nby b\n");
});

it("eight writers at once all merge", async () => {
  const ids = [..."abcdefgh"];
  const root = delegate({ tag: "parallel", branches: ids.map((id) => node(id, "luna", "execute")) });
  const result = await trellis(
    { root, ...Object.fromEntries(ids.map((id) => [id, editing({ [id]: id })])) },
    { maxConcurrency: 8 },
  );
  expect(result.output.files.map((file) => file.path)).toEqual(ids);
});

it("when no worktree can be made the run stops, and nothing falls back to the checkout", async () => {
  const repo = project(files);
  writeFiles(repo.stateDir, { checkouts: "a file in the folder's place" });
  const result = await trellis(
    { root: delegate(node("fix", "luna", "execute")), fix: editing({ "other.js": "new" }) },
    { repo },
  );
  expect([result.status, result.callsOf("root").length, repo.git("status", "--porcelain")]).toEqual(["failed", 1, ""]);
});
