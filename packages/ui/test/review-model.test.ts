import { execFileSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { expect, it, onTestFinished } from "vitest";
import { project, scratch, writeFiles } from "../../../test-support/project.js";
import { blocksOf, filesOf } from "../page/review/diff-files.js";
import { feedbackOf } from "../page/review/feedback.js";
import { placeFinding } from "../page/review/findings.js";
import { familyReader } from "../src/relatives.js";

const added = (path) =>
  `diff --git a/${path} b/${path}\n--- a/${path}\n+++ b/${path}\n@@ -10,2 +10,3 @@\n ten\n-old\n+eleven\n+twelve\n`;
const paths = ["app/src/cart.js", "app/src/a/index.js", "app/src/b/index.js", "app/my notes.md"];
const files = filesOf({ text: paths.map(added).join(""), folder: "app" });

it.each([
  ["src/cart.js:11: it rounds down", "src/cart.js", "I11"],
  ["`app/src/cart.js:10` is unchanged", "src/cart.js", "N10"],
  ["cart.js, lines 11-40: both are wrong", "src/cart.js", "I12"],
  ["In line 12 of ./src/cart.js it throws.", "src/cart.js", "I12"],
  ["/tmp/tree/app/src/cart.js#L11 is slow", "src/cart.js", "I11"],
  ["my notes.md (line 11) is stale", "my notes.md", "I11"],
  ["src/cart.js is fine, but b/index.js:11 is not", "src/b/index.js", "I11"],
  ["src/cart.js:400: far from the change", "src/cart.js", undefined],
  ["src/cart.js: 11 items give NaN", "src/cart.js", undefined],
  ["index.js:11 could be either", undefined, undefined],
  ["lib/cart.js:11, old-cart.js:11 and cart.json:11 are other files", undefined, undefined],
])("places the finding %s", (text, path, line) => {
  const found = placeFinding(text, files);
  expect([found.file?.localPath, found.line]).toEqual([path, line]);
});

it("reads the files of git's patch, whatever their names and kinds", () => {
  const repo = project({ "run me.sh": "a\n", 'say "hi".txt': "a\n", gone: "diff --git a/x b/x\n" });
  writeFiles(repo.cwd, { 'say "hi".txt': "b", gone: null, "an image.png": "\0", "émpty b/c": "" });
  chmodSync(join(repo.cwd, "run me.sh"), 0o755);
  repo.git("add", "-A");
  const args = ["-c", "core.quotePath=false", "diff-index", "-p", "--cached", "--no-renames", "HEAD"];
  const text = execFileSync("git", args, { cwd: repo.cwd, encoding: "utf8" });
  expect(
    filesOf({ text, folder: "" }).map(({ path, type, removed, notes }) => [path, type, removed, ...notes]),
  ).toEqual([
    ["an image.png", "add", 0, "It is a binary file."],
    ["gone", "delete", 1],
    ["run me.sh", "modify", 0, "Its mode changed from 100644 to 100755."],
    ['say "hi".txt', "modify", 1, "It ends without a newline."],
    ["émpty b/c", "add", 0, "It is empty."],
  ]);
});

it("puts each removed line beside the one that replaces it, across blocks", () => {
  const lines = (sign) => Array.from({ length: 45 }, (_, n) => `${sign}${n}\n`).join("");
  const text = `diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1,45 +1,45 @@\n${lines("-")}${lines("+")}`;
  const blocks = blocksOf(filesOf({ text, folder: "" })[0], "split");
  expect(blocks.map(({ rows, changes }) => [rows, ...changes.slice(0, 2).map(({ content }) => content)])).toEqual([
    [30, "0", "0"],
    [15, "30", "30"],
  ]);
});

it("makes one text of all comments, with what is still being typed", () => {
  const lines = [
    { path: "b.js", line: 3, removed: true, code: "gone();", text: "Old", draft: "Keep this " },
    { path: "a.js", line: 9, removed: false, code: "x", text: "", draft: " " },
    { path: "a.js", line: 12, removed: false, code: "  sum += 1;", text: "Why 1?\nName it." },
  ];
  expect(feedbackOf({ general: "Nearly.\n", lines })).toBe(
    "Nearly.\n\na.js, line 12:\n>   sum += 1;\nWhy 1?\nName it.\n\nb.js, removed line 3 of the old file:\n> gone();\nKeep this",
  );
});

it("finds the same family from each of its runs, and no run that only has the same request", async () => {
  const journal = await openSqliteJournal({ path: join(scratch(), "journal.db") });
  onTestFinished(() => journal.close());
  const runs = {
    first: { input: { prompt: "A" } },
    twin: { input: { prompt: "A" } },
    revised: { input: { prompt: "A, B", of: "first" } },
    forked: { input: { prompt: "A, B", of: "first" }, forkedFrom: { runId: "revised", at: "x" } },
    rechecked: { workflow: "recheck", input: { of: "forked" } },
    foreign: { workflow: "own", input: { of: "first" } },
  };
  for (const [runId, run] of Object.entries(runs))
    await (await journal.create(runId, { type: "run.started", workflow: "solve", ...run })).release();
  const familyOf = familyReader(journal);
  const family = await familyOf("rechecked");
  expect(family.map(({ runId, origin }) => [runId, origin?.kind, origin?.runId].join(" ").trim())).toEqual([
    "first",
    "revised revision first",
    "forked fork revised",
    "rechecked recheck forked",
  ]);
  expect([await familyOf("first"), (await familyOf("twin")).length]).toEqual([family, 1]);
});
