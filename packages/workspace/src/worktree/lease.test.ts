import { execFileSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { describeWith } from "../../../../test-support/services.js";
import { read, setEnv, tempFolder, write } from "../../test/folders.js";
import { otherProcess } from "../../test/processes.js";
import { commitAll, fingerprint, git, label, open, repository, start, summary } from "../../test/repositories.js";
import { runConfined } from "../index.js";

const contents = (root) =>
  Object.fromEntries(
    Object.entries(fingerprint(root, { times: false })).filter(([path]) => !/^\.git(\/|$)/.test(path)),
  );

describe("capture", () => {
  it("measures edits, renames, modes and changes of kind", async () => {
    const root = repository({ edit: "1\n2\n", old: "x\n", mode: "m\n", "folder/x": "x\n", file: "f\n" });
    const { workspace, base, change } = await start(root);
    const outside = tempFolder();
    write(outside, { x: "x\n" });
    const { commit, ref, files } = await change((dir) => {
      renameSync(join(dir, "old"), join(dir, "new"));
      chmodSync(join(dir, "mode"), 0o755);
      for (const path of ["folder", "file"]) rmSync(join(dir, path), { recursive: true });
      symlinkSync(outside, join(dir, "folder"));
      write(dir, { edit: "1\n3\n4\n", "file/y": "y\n", ".gitattributes": "* -diff\n" });
    });
    expect(files.map((file) => `${file.status} ${file.path} +${file.added} -${file.removed}`)).toEqual([
      "added .gitattributes +1 -0",
      "modified edit +2 -1",
      "deleted file +0 -1",
      "added file/y +1 -0",
      "added folder +1 -0",
      "deleted folder/x +0 -1",
      "modified mode +0 -0",
      "added new +1 -0",
      "deleted old +0 -1",
    ]);
    expect(files.at(-1).blob).toBe("0".repeat(40));
    expect(await workspace.measure({ from: base, to: commit })).toEqual(files);
    expect([ref.startsWith("refs/espalier/run/"), git(workspace.gitDir, "rev-parse", ref)]).toEqual([true, commit]);
    await change((dir) => expect(read(dir, "folder/x")).toBe("x\n"));
    expect(readdirSync(outside)).toEqual(["x"]);
  });

  it("sees an edit that keeps the size and the time, and not a mere touch", async () => {
    const { change } = await start(repository());
    expect(await change({ "a.txt": "a\n" })).toBeNull();
    const { files } = await change((dir) => {
      const { atime, mtime } = statSync(join(dir, "a.txt"));
      write(dir, { "a.txt": "b\n" });
      utimesSync(join(dir, "a.txt"), atime, mtime);
    });
    expect(summary(files)).toEqual(["modified a.txt"]);
    await change((dir) => expect(read(dir, "a.txt")).toBe("a\n"));
  });

  it("leaves alone a file whose stored line endings defy its attributes", async () => {
    const root = repository({ "dos.txt": "a\r\nb\r\n" });
    utimesSync(join(root, "dos.txt"), 1, 1);
    git(root, "status");
    commitAll(root, { ".gitattributes": "*.txt text\n" });
    const { workspace, base, userHead, change } = await start(root);
    expect([base, await change((dir) => utimesSync(join(dir, "dos.txt"), 2, 2))]).toEqual([userHead, null]);
    const { commit } = await change({ "dos.txt": "a\r\nc\r\n" });
    expect(summary(await workspace.apply({ from: base, to: commit }))).toEqual(["modified dos.txt"]);
  });

  it("is not affected by what an agent does with git", async () => {
    const root = repository();
    const marks = tempFolder();
    write(marks, { trap: `#!/bin/sh\ntouch ${marks}/ran; cat` });
    const { base, change } = await start(root);
    const before = fingerprint(root);
    const captured = await change((dir) => {
      git(dir, "checkout", "-q", "-b", "mine");
      commitAll(dir, { committed: "c" });
      write(dir, { "a.txt": "stashed" });
      git(dir, "stash");
      git(dir, "update-index", "--assume-unchanged", "a.txt");
      for (const key of ["core.fsmonitor", "filter.x.clean", "filter.x.smudge"])
        git(dir, "config", key, `${marks}/trap`);
      write(dir, { "a.txt": "hidden", ".gitattributes": "* filter=x", ".git/info/exclude": "*" });
    });
    expect(captured.base).toBe(base);
    expect(summary(captured.files)).toEqual(["added .gitattributes", "modified a.txt", "added committed"]);

    const redirected = await change((dir) => {
      expect([git(dir, "stash", "list"), git(dir, "branch", "--list", "mine")]).toEqual(["", ""]);
      rmSync(join(dir, ".git"), { recursive: true });
      write(dir, { ".git": `gitdir: ${root}/.git`, b: "b" });
    }, captured.commit);
    expect(summary(redirected.files)).toEqual(["added b"]);
    await change((dir) => expect(git(dir, "rev-parse", "--absolute-git-dir")).toBe(join(dir, ".git")));
    expect([fingerprint(root), readdirSync(marks)]).toEqual([before, ["trap"]]);
  });

  it("saves the files of a repository that the agent created", async () => {
    const { change } = await start(repository());
    const { files } = await change((dir) => {
      git(dir, "init", "-q", "app");
      commitAll(join(dir, "app"), { "src/main.js": "main", ".gitignore": "out" });
      write(dir, { "app/out/x": "x", "app/node_modules/.cache/y": "y", "app/env/pyvenv.cfg": "z" });
    });
    expect(summary(files)).toEqual(["added app/.gitignore", "added app/src/main.js"]);
  });

  it("tells placeholders from real empty files", async () => {
    const { change } = await start(join(repository({ "sub/a": "a" }), "sub"));
    const placeholders = { ".bashrc": "", "../.mcp.json": "", ".env.local": "", ".claude/settings.json": "" };
    const litter = (dir) => {
      write(dir, placeholders);
      for (const name of [".git", ".codex", ".agents", ".aws"]) mkdirSync(join(dir, name));
    };
    expect(await change(litter)).toBeNull();
    const real = { ".claude/notes.md": "text", ".gitkeep": "", ".nojekyll": "", ".npmrc": "a=b", "p/__init__.py": "" };
    const { files } = await change({ ...placeholders, ...real });
    expect(files.map(({ path }) => path)).toEqual(Object.keys(real));
  });

  it("copies ignored files only when included, and never commits them", async () => {
    const root = repository({ ".gitignore": ".env\n*.key\nnode_modules\n", "config/a": "a", "src/deps/a": "a" });
    write(root, { ".env": "env", "config/b.key": "b", "other.key": "o", "src/deps/c.key": "c", plain: "p" });
    write(root, { "node_modules/x/index.js": "x" });
    const { change, filesIn } = await start(root, { include: [".env", "config", "plain", "absent"] });
    expect(filesIn()).toEqual([".gitignore", "config/a", "src/deps/a"]);
    const { files } = await change((dir) => {
      expect([read(dir, ".env"), read(dir, "config/b.key"), read(dir, "plain")]).toEqual(["env", "b", "p"]);
      expect(["other.key", "src/deps/c.key"].filter((path) => existsSync(join(dir, path)))).toEqual([]);
      write(dir, { ".gitignore": "", ".env": "changed", absent: "now here", "config/new": "n" });
      git(dir, "add", "-f", ".");
    });
    expect(summary(files)).toEqual(["modified .gitignore", "added config/new"]);
    await change((dir) => expect(read(dir, ".env")).toBe("env"));
  });

  it("saves new files in a folder that merely has the name of a dependency folder", async () => {
    const root = repository({ ".gitignore": "*.pyc\n", "fixture/node_modules/a.js": "a" });
    write(root, { "deps/old.pyc": "" });
    const { files } = await (await start(root)).change({ "deps/new.py": "n", "fixture/node_modules/b.js": "b" });
    expect(summary(files)).toEqual(["added deps/new.py", "added fixture/node_modules/b.js"]);
  });
});

describe("a reused worktree", () => {
  it("keeps nothing of the task before", async () => {
    const root = repository({ ".gitignore": "*.log\nnode_modules\n", "src/a": "a", "src/b": "b" });
    write(root, { "node_modules/x/i.js": "x", "node_modules/y/i.js": "y", "node_modules/z/i.js": "z" });
    write(root, { "node_modules/v/i.js": "v", "node_modules/w/i.js": "w", "node_modules/same/i.js": "same" });
    const outside = tempFolder();
    write(outside, { "i.js": "outside" });
    const { workspace, base } = await start(root);
    const first = await workspace.lease(base);
    const at = (path) => join(first.root, path);
    const [clean, untouched] = [contents(first.root), statSync(at("node_modules/same/i.js")).ctimeMs];

    write(first.root, { "a.log": "", "src/.git/x": "", "src/a": "A", "src/node_modules/q": "" });
    write(first.root, { "node_modules/.cache/c": "", "node_modules/x/i.js": "X" });
    utimesSync(at("node_modules/x/i.js"), 0, statSync(join(root, "node_modules/x/i.js")).mtime);
    for (const [from, to] of ["yt", "zy", "tz"]) renameSync(at(`node_modules/${from}`), at(`node_modules/${to}`));
    for (const path of ["node_modules/v", "node_modules/w/i.js"]) rmSync(at(path), { recursive: true });
    symlinkSync(outside, at("node_modules/v"));
    execFileSync("mkfifo", [at("src/pipe")]);
    await first.release();

    const second = await workspace.lease(base);
    expect([second.root, contents(second.root)]).toEqual([first.root, clean]);
    expect(statSync(at("node_modules/same/i.js")).ctimeMs).toBe(untouched);
    expect([read(outside, "i.js"), read(root, "node_modules/x/i.js")]).toEqual(["outside", "x"]);

    rmSync(at("node_modules"), { recursive: true });
    symlinkSync("/nowhere", at("node_modules"));
    await second.release();
    expect(contents((await workspace.lease(base)).root)).toEqual(clean);
  });

  it("recovers from folders that a task locked", async () => {
    const root = repository({ ".gitignore": "cache\n", "src/a": "a" });
    write(root, { "node_modules/x/i.js": "x" });
    const { change } = await start(root);
    let clean = {};
    const { files } = await change((dir) => {
      clean = contents(dir);
      write(dir, { "src/new": "n", "cache/deep/c": "c" });
      for (const path of ["cache/deep", "cache", "node_modules/x"]) chmodSync(join(dir, path), 0);
    });
    expect(summary(files)).toEqual(["added src/new"]);
    await change((dir) => expect(contents(dir)).toEqual(clean));
  });

  it("follows the checkout's dependencies, ignored or not, from one run to the next", async () => {
    const root = repository({ "pkg/a": "a" });
    write(root, { "node_modules/x/i.js": "1", "node_modules/y/i.js": "y", "pkg/node_modules/n/i.js": "n" });
    const { workspace, base, userHead, change } = await start(root);
    const before = contents(root);
    expect([base, await change({ "node_modules/.cache/new.js": "" })]).toEqual([userHead, null]);
    write(root, { "node_modules/x/i.js": "2", "node_modules/z/i.js": "z", "tools/node_modules/t": "t" });
    for (const path of ["node_modules/y", "pkg/node_modules"]) rmSync(join(root, path), { recursive: true });
    await change((dir) => expect(contents(dir)).toEqual(before));
    await workspace.snapshot({ runId: "next" });
    await change((dir) => expect(contents(dir)).toEqual(contents(root)));
  });

  it("applies new line-ending rules to files that did not change", async () => {
    const { change } = await start(repository());
    const { commit } = await change({ ".gitattributes": "*.txt eol=crlf\n" });
    await change((dir) => expect(read(dir, "a.txt")).toBe("a\r\n"), commit);
    await change((dir) => expect(read(dir, "a.txt")).toBe("a\n"));
  });

  it("copies nothing through a link that a commit put in place of a folder", async () => {
    const root = repository({ "pkg/a": "a" });
    write(root, { "pkg/node_modules/x": "x" });
    const outside = tempFolder();
    const { change } = await start(root);
    const { commit } = await change((dir) => {
      rmSync(join(dir, "pkg"), { recursive: true });
      symlinkSync(outside, join(dir, "pkg"));
    });
    expect([await change({}, commit), readdirSync(outside)]).toEqual([null, []]);
  });
});

describe("links", () => {
  it("lead to the worktree's code, or to where they led outside", async () => {
    const parent = join(repository(null), "outer");
    const root = join(parent, "project");
    write(parent, { "sibling/i.js": "sibling", "shared/dep/i.js": "shared", "project/lib/i.js": "old" });
    git(root, "init", "-q");
    symlinkSync(join(root, "lib"), join(root, "tracked"));
    commitAll(root);
    mkdirSync(join(root, "node_modules"));
    symlinkSync(root, join(parent, "alias"));
    const inside = { relative: "../lib", absolute: join(root, "lib"), aliased: join(parent, "alias/lib") };
    for (const [name, target] of Object.entries(inside)) symlinkSync(target, join(root, "node_modules", name));
    symlinkSync("../../sibling", join(root, "node_modules/sibling"));
    symlinkSync(join(parent, "shared"), join(root, "lib/node_modules"));

    const { files } = await (await start(root)).change((dir) => {
      expect(git(dir, "status", "--short")).toBe("");
      write(dir, { "lib/i.js": "new", "lib/node_modules/dep/i.js": "edited" });
      const paths = ["tracked", ...Object.keys(inside).map((name) => `node_modules/${name}`), "node_modules/sibling"];
      expect(paths.map((path) => read(dir, path, "i.js"))).toEqual(["new", "new", "new", "new", "sibling"]);
      expect(lstatSync(join(dir, "lib/node_modules")).isDirectory()).toBe(true);
    });
    expect([summary(files), read(parent, "shared/dep/i.js")]).toEqual([["modified lib/i.js"], "shared"]);
  });
});

describe("the pool", () => {
  it("gives eight leases at once a worktree each, and uses them again", async () => {
    const { workspace, base } = await start(repository());
    const round = async () => {
      const leases = await Promise.all(Array.from({ length: 8 }, () => workspace.lease(base)));
      for (const [n, { dir }] of leases.entries()) write(dir, { [n]: "x" });
      const changes = await Promise.all(leases.map((lease) => lease.capture(label)));
      expect(changes.map(({ files }) => summary(files))).toEqual(leases.map((_, n) => [`added ${n}`]));
      await Promise.all(leases.map((lease) => lease.release()));
      return new Set(leases.map(({ root }) => root));
    };
    expect(await round()).toEqual(await round());
  });

  it("ends a lease once, and never hands out a discarded worktree", async () => {
    const { workspace, base } = await start(repository());
    const first = await workspace.lease(base);
    await first.release();
    const second = await workspace.lease(base);
    await first.release({ discard: true });
    await expect(first.capture(label)).rejects.toMatchObject({ code: "lease_released" });
    expect(read(second.root, "a.txt")).toBe("a\n");
    await second.release({ discard: true });
    expect((await workspace.lease(base)).root).not.toBe(second.root);
    await workspace.close();
    await expect(workspace.lease(base)).rejects.toMatchObject({ code: "workspace_closed" });
  });

  it("spares a live owner's worktree, and saves and reclaims a dead one's", async () => {
    const [root, stateDir] = [repository(), tempFolder()];
    const other = otherProcess(`
      const workspace = await api.openWorkspace(${JSON.stringify({ cwd: root, stateDir })});
      console.log((await workspace.lease((await workspace.snapshot({ runId: "other" })).commit)).root);
      setInterval(() => {}, 1000);`);
    const { workspace, change } = await start(root, { stateDir });
    const theirs = await other.nextLine();
    write(theirs, { unfinished: "work" });
    await change((dir) => expect(dir).not.toBe(theirs));
    expect(read(theirs, "unfinished")).toBe("work");

    await other.kill();
    await change({});
    const saved = git(workspace.gitDir, "for-each-ref", "--format=%(objectname)", "refs/salvaged");
    expect([existsSync(theirs), await workspace.readFile(saved, "unfinished")]).toEqual([false, "work"]);
  });

  it("lets several workspaces set up one state folder at once", async () => {
    const [root, stateDir] = [repository(), tempFolder()];
    const runs = await Promise.all(Array.from({ length: 4 }, () => start(root, { stateDir })));
    expect(new Set(runs.map(({ base }) => base))).toEqual(new Set([git(root, "rev-parse", "HEAD")]));
    git(runs[0].workspace.gitDir, "fsck", "--full");
  });

  it("fails, and leaves no worktree, when one cannot be set up", async () => {
    const root = repository({ "sub/a": "a" });
    const { workspace, base } = await start(join(root, "sub"));
    const commit = await workspace.rewrite({ commit: base, files: { "../sub": { text: "a file" } }, ...label });
    await expect(workspace.lease(commit)).rejects.toMatchObject({ code: "lease_failed" });
    expect(readdirSync(join(workspace.gitDir, "../worktrees"))).toEqual([]);
    await expect((await open(root)).lease(base)).rejects.toMatchObject({ code: "unknown_commit" });
  });
});

describeWith("sandbox")("confined in a worktree", () => {
  const run = ({ root, dir }, script) =>
    runConfined({ command: "sh", args: ["-ec", script], cwd: dir, confinement: { writable: [root], network: false } });

  it.each([".state", ".claude/state"])("runs git, with the state folder in ~/%s", async (path) => {
    const root = repository();
    const { change } = await start(root, { stateDir: join(process.env.HOME, path) });
    await change(async (_, lease) => {
      const script = "echo b >> a.txt; git status -s; git diff --numstat; git commit -qam Mine; git log --format=%s";
      expect((await run(lease, script)).output).toBe(" M a.txt\n1\t0\ta.txt\nMine\nCommit\n");
    });
  });

  it("tests one npm workspace against the worktree's version of another", async () => {
    const root = repository({
      ".gitignore": "node_modules\n",
      "package.json": JSON.stringify({ workspaces: ["packages/*"], scripts: { test: "node packages/app" } }),
      "packages/app/package.json": JSON.stringify({ name: "app", version: "1.0.0" }),
      "packages/app/index.js": 'console.log(require("lib"))',
      "packages/lib/package.json": JSON.stringify({ name: "lib", version: "1.0.0" }),
      "packages/lib/index.js": 'module.exports = "old"',
    });
    execFileSync("npm", ["install", "--offline", "--no-audit", "--no-fund", "--no-update-notifier"], { cwd: root });
    await (await start(root)).change(async (dir, lease) => {
      write(dir, { "packages/lib/index.js": 'module.exports = "new"' });
      expect((await run(lease, "npm test --silent")).output).toBe("new\n");
    });
  });

  it("tests the worktree's code from an activated Python environment", async () => {
    const root = repository({ "src/shop.py": 'VALUE = "old"' });
    const python = (program, ...args) => execFileSync(program, args, { cwd: root, encoding: "utf8" }).trim();
    python("python3", "-m", "venv", "--without-pip", ".venv");
    const packages = python(".venv/bin/python", "-c", "import site; print(site.getsitepackages()[0])");
    write(packages, { "shop.pth": `${root}/src\n` });
    write(root, { ".venv/bin/check": `#!${root}/.venv/bin/python\nimport shop; print(shop.VALUE)\n` });
    setEnv({ PATH: `${root}/.venv/bin:${process.env.PATH}`, PYTHONDONTWRITEBYTECODE: "1" });

    const { change } = await start(root, { stateDir: join(tempFolder(), "Application Support") });
    const { files } = await change(async (dir, lease) => {
      write(dir, { "src/shop.py": 'VALUE = "new"' });
      expect((await run(lease, "check; .venv/bin/check; python -c 'import shop; print(shop.VALUE)'")).output).toBe(
        "new\nnew\nnew\n",
      );
    });
    expect(summary(files)).toEqual(["modified src/shop.py"]);
  });
});
