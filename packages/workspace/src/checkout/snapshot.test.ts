import { chmodSync, existsSync, mkdirSync, readlinkSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { read, setEnv, tempFolder, write } from "../../test/folders.js";
import { commitAll, fingerprint, git, label, open, repository, start, summary } from "../../test/repositories.js";
import { findCheckout, probeGit } from "../index.js";
import { HISTORY_DEPTH } from "../store/transfer.js";

describe("opening", () => {
  it("finds the top of a checkout, and refuses a folder that has none", async () => {
    const root = repository({ "sub/a": "" });
    const plain = tempFolder();
    expect([await findCheckout(join(root, "sub")), await findCheckout(plain)]).toEqual([root, null]);
    for (const cwd of [plain, join(plain, "gone"), join(root, ".git")]) {
      await expect(open(cwd)).rejects.toMatchObject({
        code: "not_a_repository",
        message: expect.stringMatching(/git init/),
      });
    }
  });

  it("refuses an ignored folder, an include outside the checkout and a run id that is no branch name", async () => {
    const root = repository({ ".gitignore": "out/\n" });
    mkdirSync(join(root, "out"));
    await expect(open(join(root, "out"))).rejects.toThrow(/git ignores the folder out/);
    await expect(open(root, { include: ["../x"] })).rejects.toMatchObject({ code: "invalid_argument" });
    await expect(open(root, { stateDir: root })).rejects.toMatchObject({ code: "invalid_argument" });
    await expect((await open(root)).snapshot({ runId: "../x" })).rejects.toMatchObject({ code: "invalid_argument" });
  });

  it("says when git is missing or too old", async () => {
    expect(await probeGit()).toEqual({ ok: true, version: expect.stringMatching(/^\d+\.\d+/) });
    const bin = tempFolder();
    setEnv({ PATH: bin });
    expect((await probeGit()).problem).toMatch(/git was not found/);
    write(bin, { git: "#!/bin/sh\necho git version 2.34.1" });
    await expect(open(bin)).rejects.toMatchObject({
      code: "git_unavailable",
      message: expect.stringMatching(/2.34.1/),
    });
  });
});

describe("snapshot", () => {
  it("is HEAD itself when all is committed, also on a detached HEAD", async () => {
    const root = repository();
    git(root, "checkout", "-q", "--detach");
    write(root, { "a.txt": "a\n" });
    const { base, userHead } = await start(root);
    expect([base, userHead]).toEqual(Array(2).fill(git(root, "rev-parse", "HEAD")));
  });

  it("holds staged, unstaged and untracked work on top of HEAD, and writes nothing", async () => {
    const root = repository({ staged: "0", both: "0", edited: "0", gone: "0", "folder/x": "0", file: "0" });
    write(root, { edited: "stashed" });
    git(root, "stash");
    write(root, { staged: "1", both: "1", promised: "1" });
    git(root, "add", "staged", "both");
    git(root, "add", "-N", "promised");
    for (const path of ["gone", "folder", "file"]) rmSync(join(root, path), { recursive: true });
    write(root, { both: "2", edited: "2", "new/file": "2", folder: "2", "file/x": "2" });
    const before = fingerprint(root);

    const { workspace, base, userHead, filesIn, change } = await start(root);
    await change({ edited: "3" });
    expect(filesIn()).toEqual(["both", "edited", "file/x", "folder", "new/file", "promised", "staged"]);
    const texts = await Promise.all(["staged", "both", "promised"].map((path) => workspace.readFile(base, path)));
    expect(texts).toEqual(["1", "2", "1"]);
    expect(git(workspace.gitDir, "log", "-1", "--format=%P %an %cn", `${base}^`)).toBe(`${userHead} Espalier Espalier`);
    expect(fingerprint(root)).toEqual(before);
  });

  it("works before the first commit, even with no file", async () => {
    const root = repository(null);
    const empty = await start(root);
    expect([empty.userHead, empty.filesIn()]).toEqual([null, []]);
    const { commit } = await empty.change({ first: "1" });
    expect(git(root, "show", `${await empty.workspace.publish({ runId: "run", commit })}:first`)).toBe("1");
    write(root, { a: "a" });
    expect((await start(root)).filesIn()).toEqual(["a"]);
  });

  it("follows the checkout's ignore rules, in the snapshot and in a capture", async () => {
    const root = repository({ "kept.log": "0" });
    commitAll(root, { ".gitignore": "*.log\n" });
    write(process.env.HOME, { ".config/git/ignore": "*.global" });
    write(root, { ".git/info/exclude": "*.local\n!wanted.global", "kept.log": "1" });
    write(root, { "a.log": "", "a.local": "", "a.global": "", "wanted.global": "" });
    const { filesIn, change, workspace, base } = await start(root);
    expect(filesIn()).toEqual([".gitignore", "kept.log", "wanted.global"]);
    expect(await workspace.readFile(base, "kept.log")).toBe("1");
    const { files } = await change({ "kept.log": "2", "b.log": "b", "b.local": "b", "new/b.global": "b" });
    expect(summary(files)).toEqual(["modified kept.log"]);
  });

  it.each([".state", "node_modules/.cache/state"])("leaves out a state folder at %s", async (path) => {
    const root = repository();
    write(root, { [`${path}/journal.db`]: "data", "node_modules/dep/index.js": "dep" });
    const { workspace, base, userHead, change } = await start(root, { stateDir: join(root, path) });
    for (const _ of [1, 2]) {
      await change((dir) =>
        expect([path, "node_modules/dep"].map((p) => existsSync(join(dir, p)))).toEqual([false, true]),
      );
    }
    expect([base, (await workspace.snapshot(label)).commit]).toEqual([userHead, userHead]);
  });

  it("is not affected by hooks, signing, diff settings or GIT_ variables", async () => {
    const root = repository();
    const traps = tempFolder();
    const trap = `#!/bin/sh\ntouch ${traps}/ran; exit 1`;
    write(traps, { trap, "reference-transaction": trap, "post-checkout": trap, "post-index-change": trap });
    write(process.env.HOME, {
      ".gitconfig": `[core]\nhooksPath=${traps}\nfsmonitor=${traps}/trap\nsplitIndex=true\nautocrlf=input\nsafecrlf=true
        [commit]\ngpgSign=true\n[gpg]\nprogram=${traps}/trap\n[user]\nuseConfigOnly=true\n[color]\nui=always
        [diff]\nexternal=${traps}/trap\nnoprefix=true\n[merge]\ndefault=binary`,
      ".config/git/attributes": "* -diff",
    });
    setEnv({ GIT_DIR: traps, GIT_INDEX_FILE: join(traps, "ran"), GIT_AUTHOR_NAME: "X", GIT_DIFF_OPTS: "-u0" });
    write(root, { dirty: "a\r\n" });

    const { workspace, base, change } = await start(root);
    const { commit, files } = await change({ "a.txt": "a\nb\n" });
    const range = { from: base, to: commit };
    expect(files).toMatchObject([{ added: 1, binary: false }]);
    expect(String(await workspace.patch(range))).toContain("--- a/a.txt\n+++ b/a.txt\n@@ -1 +1,2 @@\n a\n+b\n");
    await workspace.publish({ runId: "run", commit });
    await workspace.apply(range);
    expect([read(root, "a.txt"), existsSync(join(traps, "ran"))]).toEqual(["a\nb\n", false]);
  });

  it("outlives the user's history", async () => {
    const root = repository({ old: "old" });
    const { workspace, base, change } = await start(root);
    git(root, "checkout", "-q", "--orphan", "other");
    git(root, "rm", "-qf", "old");
    commitAll(root, { fresh: "" });
    git(root, "branch", "-D", "main");
    git(root, "reflog", "expire", "--expire=now", "--all");
    git(root, "gc", "-q", "--prune=now");
    expect(() => git(root, "cat-file", "-e", base)).toThrow();

    const { commit } = await change((dir) => write(dir, { copy: read(dir, "old") }));
    await workspace.publish({ runId: "run", commit });
    expect(git(root, "show", "espalier/run:copy")).toBe("old");
    git(root, "fsck", "--full");
    git(workspace.gitDir, "fsck", "--full");
  });

  it("copies recent history only, and publishes nothing that would dangle", async () => {
    const root = repository(null);
    const commit = (n) => `commit refs/heads/main\ncommitter U <u@example.com> ${n} +0000\ndata 0\n`;
    const stream = Array.from({ length: HISTORY_DEPTH + 5 }, (_, n) => commit(n + 1)).join("\n");
    write(root, { ".git/stream": stream });
    git(root, "-c", "alias.load=!git fast-import --quiet < .git/stream", "load");
    const { workspace, change } = await start(root);
    const work = await change((dir) => {
      expect(git(workspace.gitDir, "rev-list", "--count", git(dir, "rev-parse", "HEAD"))).toBe(String(HISTORY_DEPTH));
      write(dir, { a: "a" });
    });
    git(workspace.gitDir, "fsck", "--full");

    rmSync(join(root, ".git"), { recursive: true });
    git(root, "init", "-q");
    await expect(workspace.publish({ runId: "run", commit: work.commit })).rejects.toMatchObject({
      code: "history_missing",
    });
  });

  it.each([["--depth=1"], ["--filter=blob:none"], ["--shared"]])("works in a clone made with %s", async (option) => {
    const origin = repository();
    commitAll(origin, { "a.txt": "newer\n" });
    git(origin, "config", "uploadpack.allowFilter", "true");
    const root = tempFolder();
    git(root, "clone", "-q", option, option === "--shared" ? origin : `file://${origin}`, ".");
    const before = fingerprint(root);
    const { workspace, change } = await start(root);
    const { commit } = await change((dir) => write(dir, { log: git(dir, "log", "--oneline") }));
    expect(fingerprint(root)).toEqual(before);
    await workspace.publish({ runId: "run", commit });
    git(root, "fsck", "--connectivity-only");
    git(workspace.gitDir, "fsck", "--full");
  });

  it("refuses a sparse partial clone without fetching", async () => {
    const origin = repository({ top: "top", "out/a": "a" });
    git(origin, "config", "uploadpack.allowFilter", "true");
    const root = tempFolder();
    git(root, "clone", "-q", "--filter=blob:none", "--sparse", `file://${origin}`, ".");
    const before = fingerprint(root);
    await expect(start(root)).rejects.toThrow(/sparse-checkout disable/);
    expect(fingerprint(root)).toEqual(before);
  });

  it.each(["--no-sparse-index", "--sparse-index"])("fills in a sparse checkout (%s)", async (option) => {
    const root = repository({ "in/a": "a", "out/b": "b", "out/c": "c" });
    git(root, "sparse-checkout", "set", option, "in");
    const { workspace, base, userHead, change } = await start(root);
    expect(base).toBe(userHead);
    const deletion = await change((dir) => rmSync(join(dir, "out/c")));
    await expect(workspace.apply({ from: base, to: deletion.commit })).rejects.toThrow(/sparse-checkout add/);
    const { commit } = await change((dir) => write(dir, { "out/b": `${read(dir, "out/b")}!` }));
    await workspace.apply({ from: base, to: commit });
    expect(git(root, "status", "--short")).toBe(" M out/b");
  });

  it("works in a linked worktree and with SHA-256", async () => {
    const main = repository({ "a.txt": "a\n" }, "--object-format=sha256");
    const root = join(tempFolder(), "linked: é");
    git(main, "worktree", "add", "-q", "-b", "linked", root);
    write(root, { only: "here" });
    const { workspace, change, filesIn } = await start(root, { stateDir: join(tempFolder(), 'odd: "é"') });
    expect(filesIn()).toEqual(["a.txt", "only"]);
    const { commit } = await change((dir) => git(dir, "rm", "-q", "a.txt"));
    await workspace.publish({ runId: "run", commit });
    expect(git(main, "ls-tree", "--name-only", "espalier/run")).toBe("");
  });

  it("gives paths relative to a subfolder, even an empty one", async () => {
    const root = repository();
    mkdirSync(join(root, "sub/é"), { recursive: true });
    const { workspace, base, change } = await start(join(root, "sub/é"));
    const { commit, files } = await change({ new: "n", "../../a.txt": "b\n" });
    expect(summary(files)).toEqual(["modified ../../a.txt", "added new"]);
    expect(await workspace.readFile(commit, "../../a.txt")).toBe("b\n");
    await workspace.apply({ from: base, to: commit });
    expect(read(root, "sub/é/new")).toBe("n");
  });

  it("carries odd names, modes, links and binaries there and back", async () => {
    const names = [" a b", "-rf", ":(glob)*", "tab\tnew\nline", '"é"', "日本/語"];
    const root = repository(Object.fromEntries(names.map((name) => [name, "0\n"])));
    const latin = (folder) => Buffer.concat([Buffer.from(`${folder}/`), Buffer.from([0xe9])]);
    const { workspace, base, change } = await start(root);
    const { commit, files } = await change((dir) => {
      for (const name of names) write(dir, { [name]: "1\n", [`${name}2`]: "2\n" });
      write(dir, { image: Buffer.from([0, 1, 255]) });
      chmodSync(join(dir, "-rf"), 0o755);
      symlinkSync("image", join(dir, "link"));
      if (process.platform === "linux") writeFileSync(latin(dir), "latin");
    });
    expect(files.map(({ path }) => path)).toEqual(expect.arrayContaining(names.flatMap((name) => [name, `${name}2`])));
    expect(files.find(({ path }) => path === "image")).toMatchObject({ binary: true, added: 0, removed: 0 });
    await workspace.apply({ from: base, to: commit });
    expect([statSync(join(root, "-rf")).mode & 0o100, readlinkSync(join(root, "link"))]).toEqual([0o100, "image"]);
    expect(await workspace.measure({ from: commit, to: (await workspace.snapshot(label)).commit })).toEqual([]);
  });

  it.each([
    ["core.autocrlf", (root) => git(root, "config", "core.autocrlf", "true")],
    [".gitattributes", (root) => commitAll(root, { ".gitattributes": "*.txt text eol=crlf\n" })],
    ["info/attributes", (root) => write(root, { ".git/info/attributes": "*.txt text eol=crlf\n" })],
  ])("converts line endings as %s says", async (_, configure) => {
    const root = repository();
    configure(root);
    rmSync(join(root, "a.txt"));
    git(root, "checkout", "a.txt");
    const { workspace, base, userHead, change } = await start(root);
    expect(base).toBe(userHead);
    const { commit, files } = await change((dir) => {
      expect([read(dir, "a.txt"), git(dir, "status", "--short")]).toEqual(["a\r\n", ""]);
      write(dir, { "a.txt": "a\r\nb\r\n" });
    });
    expect(files).toMatchObject([{ added: 1, removed: 0 }]);
    await workspace.apply({ from: base, to: commit });
    expect([await workspace.readFile(commit, "a.txt"), read(root, "a.txt")]).toEqual(["a\nb\n", "a\r\nb\r\n"]);
  });

  it("copies submodules and nested repositories, and reports edits that it cannot save", async () => {
    const library = repository({ "lib.js": "lib", ".gitignore": ".env\n" });
    const root = repository();
    git(root, "submodule", "add", "-q", library, "sub");
    commitAll(root);
    git(root, "clone", "-q", library, "tools/nested");
    write(root, { "sub/.env": "secret", "sub/lib.js": "edited" });
    const before = fingerprint(root);
    const { workspace, base, userHead, change, filesIn } = await start(root);
    expect(base).toBe(userHead);
    expect((await workspace.snapshot({ runId: "r" })).repositories).toEqual(["sub", "tools/nested"]);
    for (const _ of [1, 2]) {
      const captured = await change(async (dir, lease) => {
        expect([read(dir, "sub/lib.js"), read(dir, "tools/nested/lib.js")]).toEqual(["edited", "lib"]);
        expect(["sub/.env", "sub/.git", "tools/nested/.git"].filter((path) => existsSync(join(dir, path)))).toEqual([]);
        expect([git(dir, "status", "--short"), await lease.capture({ runId: "r", message: "m" })]).toEqual(["", null]);
        write(dir, { "sub/lib.js": "by the agent", "sub/.env": "left" });
      });
      expect(captured.nestedRepositories).toEqual(["sub"]);
      expect(captured.files.map(({ path, status }) => `${status} ${path}`)).toEqual(["modified sub/lib.js"]);
      expect(filesIn(captured.commit)).toContain("sub");
      const patch = join(tempFolder(), "patch");
      writeFileSync(patch, await workspace.patch({ from: base, to: captured.commit }, { binary: true }));
      expect(git(root, "apply", "--check", "--numstat", patch)).toBe("1\t1\tsub/lib.js");
    }
    expect(await change((dir) => write(dir, { "sub/.env": "ignored", "sub/lib.js": "edited" }))).toBeNull();
    const deletion = await change((dir) => rmSync(join(dir, "tools/nested/lib.js")));
    expect(deletion.nestedRepositories).toEqual(["tools/nested"]);
    expect(deletion.files).toMatchObject([{ path: "tools/nested/lib.js", status: "deleted" }]);
    expect(fingerprint(root)).toEqual(before);
  });
});
