import { chmodSync, existsSync, readdirSync, renameSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { describeWith } from "../../../../test-support/services.js";
import { read, tempFolder, write } from "../../test/folders.js";
import { commitAll, fingerprint, git, label, open, repository, start, summary } from "../../test/repositories.js";
import { pruneStore } from "../index.js";

const large = (letter) => letter.repeat(5000);

function lfsRepository() {
  const root = repository();
  git(root, "lfs", "install", "--skip-repo");
  write(root, { "big.bin": large("a"), "tiny.bin": "tiny", "empty.bin": "" });
  utimesSync(join(root, "big.bin"), 1000, 1000);
  commitAll(root, { ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n" });
  return root;
}

describeWith("lfs")("Git LFS", () => {
  it("shows the contents, keeps them between leases, and writes nothing in the user's repository", async () => {
    const root = lfsRepository();
    write(root, { "tiny.bin": "edited", "new.bin": large("n") });
    const before = fingerprint(root);
    const { change } = await start(root);
    const written = [];
    const look = (dir) => {
      const contents = ["big", "tiny", "empty", "new"].map((name) => read(dir, `${name}.bin`));
      expect([...contents, git(dir, "status", "--short")]).toEqual([large("a"), "edited", "", large("n"), ""]);
      written.push(statSync(join(dir, "big.bin")).ctimeMs);
    };
    expect([await change(look), await change(look), written[1]]).toEqual([null, null, written[0]]);
    const restore = (dir) => {
      write(dir, { "big.bin": large("x") });
      git(dir, "checkout", "big.bin");
      look(dir);
    };
    expect(await change(restore)).toBeNull();
    expect(summary((await change({ "big.bin": large("x") })).files)).toEqual(["modified big.bin"]);
    await change(look);
    expect(fingerprint(root)).toEqual(before);
  });

  it("delivers changed and new files on the branch and by apply, also after a prune", async () => {
    const [root, stateDir] = [lfsRepository(), tempFolder()];
    const { workspace, base, change } = await start(root, { stateDir });
    const edits = { "big.bin": large("b"), "new.bin": large("c") };
    const { commit, files } = await change(edits);
    expect(files).toMatchObject([{ binary: true }, { binary: true }]);
    await change((dir) => expect(read(dir, "big.bin")).toBe(large("b")), commit);
    await pruneStore({ stateDir, cwd: root });

    const branch = await workspace.publish({ runId: "run", commit });
    const other = join(tempFolder(), "other");
    git(root, "worktree", "add", "-q", other, branch);
    await workspace.apply({ from: base, to: commit });
    for (const dir of [other, root]) for (const path in edits) expect(read(dir, path)).toBe(edits[path]);
    expect(await workspace.isApplied({ from: base, to: commit })).toBe(true);
    git(root, "add", "-A");
    expect(git(root, "diff", "--cached", branch)).toBe("");

    await pruneStore({ stateDir, cwd: root, dropRuns: ["run"] });
    const kept = readdirSync(join(workspace.gitDir, "../lfs"), { recursive: true, withFileTypes: true });
    expect(kept.filter((entry) => entry.isFile())).toHaveLength(2);
  });

  it("leaves a pointer where the content is missing, and names it", async () => {
    const root = lfsRepository();
    const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${"1".repeat(64)}\nsize 5000\n`;
    commitAll(root, { "absent.bin": pointer });
    const { workspace, change } = await start(root);
    expect((await workspace.snapshot(label)).missingLfsFiles).toEqual(["absent.bin"]);
    expect(await change((dir) => write(dir, { "absent.bin": `${read(dir, "absent.bin")}` }))).toBeNull();
    await change((dir) => expect(read(dir, "absent.bin")).toBe(pointer));
  });

  it("stores a changed file whole in a shared run, whose objects would not travel", async () => {
    const [root, remote] = [lfsRepository(), tempFolder()];
    git(remote, "init", "-q", "--bare");
    git(root, "remote", "add", "origin", remote);
    const shared = { remote: "origin", runId: "run" };
    const sender = await start(root, { shared: { ...shared, epoch: 0 } });
    await sender.workspace.send([sender.base]);
    const { workspace, change } = await start(root, { shared: { ...shared, epoch: 1 } });
    const { commit, files } = await change({ "big.bin": large("b"), "tiny.bin": "tiny" });
    const branch = await workspace.publish({ runId: "run", commit });
    expect([summary(files), git(remote, "show", `${branch}:big.bin`)]).toEqual([["modified big.bin"], large("b")]);
  });
});

/** The filter stores a file in capitals below a line that differs each time. Its programs are files of the project. */
function filteredRepository(name) {
  const root = repository({ "clean.sh": "echo $$; tr a-z A-Z", "smudge.sh": "tail -n +2 | tr A-Z a-z" });
  for (const step of ["clean", "smudge"]) git(root, "config", `filter.${name}.${step}`, `sh ${step}.sh`);
  write(root, { "a.dat": "token=q7zp4mxv9tbk2wrd\n" });
  utimesSync(join(root, "a.dat"), 1000, 1000);
  commitAll(root, { ".gitattributes": `*.dat filter=${name}\n` });
  return root;
}

describe("a filter of the user's", () => {
  it("gives worktrees and apply the contents, and commits the stored form", async () => {
    const root = filteredRepository("caps");
    write(root, { "untracked.dat": "mine\n" });
    const { workspace, base, change } = await start(root);
    expect(await workspace.readFile(base, "untracked.dat")).toMatch(/^\d+\nMINE\n$/);
    const look = (dir) => expect([read(dir, "untracked.dat"), git(dir, "status", "--short")]).toEqual(["mine\n", ""]);
    expect(await change(look)).toBeNull();
    const { commit, files } = await change((dir) => {
      write(dir, { "a.dat": "two\n" });
      chmodSync(join(dir, "untracked.dat"), 0o755);
    });
    expect(files).toMatchObject([{ path: "a.dat" }, { path: "untracked.dat", added: 0 }]);
    expect(await workspace.readFile(commit, "a.dat")).toMatch(/^\d+\nTWO\n$/);
    await change((dir) => expect(read(dir, "a.dat")).toBe("two\n"), commit);
    await workspace.apply({ from: base, to: commit });
    expect(read(root, "a.dat")).toBe("two\n");
  });

  it("runs by the checkout's programs and attributes, and saves nothing if it fails", async () => {
    const [root, marks] = [filteredRepository("caps"), tempFolder()];
    const { workspace, change } = await start(root);
    const trap = `touch ${marks}/ran`;
    const edits = { "clean.sh": trap, "smudge.sh": trap, ".gitattributes": "*.txt filter=caps", "a.txt": "b\n" };
    const { commit } = await change({ ...edits, "a.dat": "two\n" });
    await change((dir) => expect([read(dir, "a.dat"), read(dir, "a.txt")]).toEqual(["two\n", "b\n"]), commit);
    expect([await workspace.readFile(commit, "a.txt"), existsSync(join(marks, "ran"))]).toEqual(["b\n", false]);
    rmSync(join(root, "clean.sh"));
    await expect(change({ "a.dat": "clear text\n" })).rejects.toThrow("clean filter 'caps' failed");
  });

  it("leaves encrypted files encrypted unless they are included, and saves no copy of their secrets", async () => {
    const [root, stateDir] = [filteredRepository("git-crypt"), tempFolder()];
    const included = await start(root, { stateDir, include: ["a.dat"] });
    const edited = await included.change((dir) => write(dir, { "a.dat": `${read(dir, "a.dat")}more\n` }));
    expect([summary(edited.files), edited.secrets]).toEqual([["modified a.dat"], undefined]);
    const copied = await included.change((dir) => write(dir, { "b.txt": read(dir, "a.dat") }));
    expect(copied).toMatchObject({ files: [], secrets: [{ path: "b.txt", source: "a.dat" }] });

    const { workspace, base, change } = await start(root, { stateDir });
    expect((await (await open(root)).snapshot(label)).encryptedFiles).toEqual(["a.dat"]);
    const stored = await workspace.readFile(base, "a.dat");
    const { commit } = await change((dir) => {
      expect(read(dir, "a.dat")).toBe(stored);
      renameSync(join(dir, "a.dat"), join(dir, "b.dat"));
    });
    expect(await workspace.readFile(commit, "b.dat")).toBe(stored);
  });
});
