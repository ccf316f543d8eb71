import { existsSync, readdirSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { describeWith } from "../../../../test-support/services.js";
import { read, setEnv, tempFolder, write } from "../../test/folders.js";
import { fingerprint, label, open, repository, start, summary } from "../../test/repositories.js";
import { runConfined, viewOf } from "../index.js";
import { withoutMountsInside } from "./view.js";

async function shell(script, { root }) {
  const confinement = { writable: [root], network: false };
  return (await runConfined({ command: "sh", args: ["-c", script], cwd: root, confinement })).stdout;
}

function withoutOverlays() {
  const bin = tempFolder();
  write(bin, { mount: "#!/bin/sh\nexit 32\n" });
  setEnv({ PATH: `${bin}:${process.env.PATH}` });
}

const tracked = { ".gitignore": "node_modules\ndist\ndata\n.env\n*.gen\n", "src/a.js": "a\n" };
const ignored = { "node_modules/x/i.js": "x\n", "src/b.gen": "b\n", ".env": "TOKEN=HIDDEN\n" };
const confined = { confined: true };

describe.runIf(process.platform === "linux")("on Linux", () => {
  describeWith("sandbox").each(["with", "without"])("a worktree %s overlays", (kind) => {
    async function setUp(files = {}) {
      const root = repository(tracked);
      write(root, { ...ignored, ...files });
      if (kind === "without") withoutOverlays();
      const started = await start(root);
      return { root, ...started, lease: (commit = started.base) => started.workspace.lease(commit, confined) };
    }

    it("is at the checkout's path, with its ignored files but no secret", async () => {
      const { root, workspace, lease } = await setUp();
      const mine = await lease();
      expect(await shell("pwd -P; cat node_modules/x/i.js src/b.gen .env", mine)).toBe(`${root}\nx\nb\n`);
      expect(existsSync(join(mine.root, "node_modules"))).toBe(kind === "without");
      expect((await workspace.environment()).withheld).toEqual([{ path: ".env", reason: "secret" }]);
    });

    it("keeps a task's writes from the user, from other tasks and from the next lease", async () => {
      const { root, lease } = await setUp();
      const { HOME } = process.env;
      write(HOME, { ".cache/tool/entry": "user\n" });
      const before = [fingerprint(root), fingerprint(join(HOME, ".cache"))];
      const [mine, other] = [await lease(), await lease()];
      const files = `node_modules/x/i.js src/b.gen ${root}/src/a.js ~/.cache/tool/entry`;
      await shell(`for file in ${files}; do echo task > $file; done; mkdir dist; touch ~/new`, mine);
      const look = `cat ${files}; ls -d dist ~/new`;
      expect(await shell(look, other)).toBe("x\nb\na\nuser\n");
      expect(await shell(look, mine)).toBe(
        kind === "with" ? `${"task\n".repeat(4)}${HOME}/new\ndist\n` : "task\ntask\ntask\nuser\ndist\n",
      );
      expect(summary((await mine.capture(label)).files)).toEqual(["modified src/a.js"]);
      await mine.release();
      expect(await shell(look, await lease())).toBe("x\nb\na\nuser\n");
      expect([fingerprint(root), fingerprint(join(HOME, ".cache"))]).toEqual(before);
      expect(readdirSync(HOME)).not.toContain("new");
    });

    it("captures deletions and renames, and then has the ignored files again", async () => {
      const { lease } = await setUp();
      const mine = await lease();
      await shell("rm -r node_modules; mv src lib; mkdir src; echo c > src/c.js", mine);
      expect(summary((await mine.capture(label)).files).sort()).toEqual([
        "added lib/a.js",
        "added src/c.js",
        "deleted src/a.js",
      ]);
      await mine.release();
      expect(await shell("ls . src node_modules", await lease())).toBe(
        ".:\nnode_modules\nsrc\n\nnode_modules:\nx\n\nsrc:\na.js\nb.gen\n",
      );
    });

    it("does not follow an install in the checkout until the next run", async () => {
      const { root, workspace, lease } = await setUp();
      const { id } = await workspace.environment();
      write(root, { "node_modules/x/i.js": "newer\n" });
      rmSync(join(root, "src/b.gen"));
      expect(await shell("cat node_modules/x/i.js src/b.gen", await lease())).toBe("x\nb\n");
      await workspace.snapshot({ runId: "next" });
      expect(await shell("cat node_modules/x/i.js src/b.gen", await lease())).toBe("newer\n");
      expect((await workspace.environment()).id).not.toBe(id);
    });

    it("has the build outputs only while their sources are unchanged", async () => {
      const { lease, change } = await setUp({ "dist/a.js": "built\n" });
      const [code, prose] = [await change({ "src/a.js": "new\n" }), await change({ "README.md": "new\n" })];
      const stale = await lease(code.commit);
      expect([stale.stale, await shell("cat dist/a.js; ls -d dist", stale)]).toEqual([["dist"], ""]);
      expect(await shell("mkdir dist && ls dist && echo empty", stale)).toBe("empty\n");
      await stale.release();
      expect(await shell("cat dist/a.js", await lease(prose.commit))).toBe("built\n");
    });
  });

  describeWith("sandbox")("an ignored folder that is too large to copy", () => {
    it("is mounted without its secrets, and takes no write", async () => {
      const root = repository(tracked);
      write(root, { "data/big": Buffer.alloc(101e6), "data/small": "user\n", "data/.env": "TOKEN=HIDDEN\n" });
      const { workspace, base } = await start(root);
      const lease = await workspace.lease(base, confined);
      const script = "wc -c < data/big; cat data/.env; echo task >> data/small; cat data/small";
      expect(await shell(script, lease)).toBe("101000000\nuser\ntask\n");
      expect([read(root, "data/small"), await lease.capture(label)]).toEqual(["user\n", null]);
      expect(existsSync(join((await viewOf(lease.root, process.env)).ignored, "data"))).toBe(false);
    });
  });
});

it("a run keeps its environment across workspaces, until it has ended", async () => {
  const [root, stateDir] = [repository(tracked), tempFolder()];
  const installed = async (runId, closing) => {
    const workspace = await open(root, { stateDir, runId });
    const text = read((await workspace.environment()).folder, "node_modules/x/i.js");
    await workspace.close(closing);
    return text;
  };
  write(root, { "node_modules/x/i.js": "1" });
  expect(await installed("paused")).toBe("1");
  write(root, { "node_modules/x/i.js": "2" });
  expect([await installed("other"), await installed("paused", { ended: true }), await installed("paused")]).toEqual([
    "2",
    "1",
    "2",
  ]);
});

it.each([
  { at: "the checkout's path", confined: true, kept: process.platform === "linux" },
  { at: "another path, which a program may embed", confined: false, kept: false },
])("only sources that must be compiled again at $at get a new time", async ({ confined, kept }) => {
  const root = repository({ "a.c": "a", "b.c": "b" });
  for (const name of ["a.c", "b.c"]) utimesSync(join(root, name), 1000, 1000);
  const { change, workspace, base } = await start(root);
  const keptIn = async (commit) => {
    const { dir, release } = await workspace.lease(commit, { confined });
    const times = ["a.c", "b.c"].map((name) => Math.floor(statSync(join(dir, name)).mtimeMs / 1000));
    await release();
    return times.map((time) => time === 1000);
  };
  const { commit } = await change({ "b.c": "c" });
  expect(await keptIn(commit)).toEqual([kept, false]);
  expect(await keptIn(base)).toEqual([kept, kept]);
});

it("a home folder with a mount in it gets an overlay on each of its other parts", () => {
  const folders = { "/h": ["/h/.cache", "/h/.cargo"], "/h/.cache": ["/h/.cache/doc", "/h/.cache/go"] };
  const host = { mounts: ["/", "/h", "/h/.cache/doc"], foldersIn: (folder) => folders[folder] };
  expect(withoutMountsInside("/h", host)).toEqual(["/h/.cache/doc", "/h/.cache/go", "/h/.cargo"]);
});
