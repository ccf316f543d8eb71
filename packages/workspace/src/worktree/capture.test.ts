import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { read, tempFolder, write } from "../../test/folders.js";
import { git, label, repository, start, summary } from "../../test/repositories.js";

const token = ["q7Zp", "4mXv", "9TbK", "2wRd"].join("");
const dotenv = `PORT=3000\nNODE_ENV=production\nAPI_URL=http://localhost:8080/v1\nAPI_KEY=${token}\n`;
const many = (folder) => Object.fromEntries(["a", "b", "c", "d", "e"].map((name) => [`${folder}/${name}.js`, name]));

/** Runs one task, and gives the files of its change and those that were left out. */
async function work({ workspace, base }, edit, from = base) {
  const lease = await workspace.lease(from);
  await edit(lease.dir, lease);
  const leftOut = [];
  const change = await lease.capture({ ...label, onLeftOut: (paths) => leftOut.push(...paths) });
  await lease.release();
  return { ...change, saved: change?.files.map(({ path }) => path) ?? [], leftOut };
}

describe("a secret file's content", () => {
  it("is kept out of the commit, whether it is copied, renamed, embedded or quoted", async () => {
    const root = repository({ ".gitignore": ".env\n", "app.js": "app\n" });
    write(root, { ".env": dotenv });
    const { workspace, change } = await start(root, { include: [".env"] });
    const { files, secrets } = await change((dir) => {
      copyFileSync(join(dir, ".env"), join(dir, "copy.txt"));
      renameSync(join(dir, ".env"), join(dir, "moved.txt"));
      write(dir, { "app.js": `key = "${token}"`, "dos.md": `# Settings\r\n${dotenv.replaceAll("\n", "\r\n")}` });
      write(dir, { "long.log": `${"x".repeat(999_995)}${token}`, "fine.js": "process.env.API_KEY" });
    });
    expect(summary(files)).toEqual(["added fine.js"]);
    expect(secrets.map(({ path, source }) => `${path} ${source}`).sort()).toEqual(
      ["app.js", "copy.txt", "dos.md", "long.log", "moved.txt"].map((path) => `${path} .env`),
    );
    expect(git(workspace.gitDir, "cat-file", "--batch-all-objects", "--batch")).not.toContain(token);
  });

  it("is found when it comes from a file that was left out or ignored, or has no distinctive value", async () => {
    const root = repository({ ".gitignore": "*.p12\n" });
    const sources = {
      ".env.local": "DB_PASSWORD=hunter2\n",
      "store.p12": Buffer.from("\0\x01\xff binary store", "latin1"),
    };
    write(root, sources);
    const { files, secrets } = await (await start(root)).change({ a: sources[".env.local"], b: sources["store.p12"] });
    expect([files, secrets.map(({ source }) => source).sort()]).toEqual([[], Object.keys(sources)]);
  });

  it("is found when it comes from the settings in an included folder", async () => {
    const root = repository({ ".gitignore": "local\n" });
    write(root, { "local/app/settings.json": JSON.stringify({ apiKey: token }) });
    const { secrets } = await (await start(root, { include: ["local"] })).change({ "key.js": `"${token}"` });
    expect(secrets).toEqual([{ path: "key.js", source: "local/app/settings.json" }]);
  });

  it("is not found in ordinary values, nor in what the user has committed", async () => {
    const [plain, template] = ["PORT=3000\nNODE_ENV=production\n", "API_KEY=local-development-key\n"];
    const root = repository({ ".env.sample": template, "app.js": "app\n" });
    write(root, { ".env": dotenv, ".env.local": plain, ".env.test": template, "app.js": `${token}\n` });
    const change = await (await start(root, { include: [".env"] })).change({
      ".env.example": dotenv.replace(token, ""),
      "README.md": `${plain}${template}`,
      "app.js": `${token}\nmore\n`,
    });
    expect([change.secrets, change.files.length]).toEqual([undefined, 3]);
  });
});

describe("new files", () => {
  it("are saved if the task forced them into git, and named if they are ignored", async () => {
    const root = repository({ ".gitignore": "dist/\nbuild/\n*.log\n__pycache__\n" });
    const { saved, leftOut } = await work(await start(root), (dir) => {
      write(dir, { "dist/kept.js": "k", "dist/other.js": "o", "a.log": "a", "b.log": "b", "c.log": "c" });
      write(dir, { ...many("build/out"), "__pycache__/a.pyc": "" });
      mkdirSync(join(dir, "empty.log"));
      git(dir, "add", "-f", "dist/kept.js", "c.log");
      git(dir, "commit", "-qm", "Mine");
      git(dir, "add", "-f", "a.log");
      rmSync(join(dir, "c.log"));
    });
    expect(saved).toEqual(["a.log", "dist/kept.js"]);
    expect(leftOut).toEqual(["b.log", "build/", "dist/other.js"]);
  });

  it("are saved under a node_modules that is not ignored, unlike copied and installed packages", async () => {
    const root = repository({ "package.json": "{}" });
    write(root, { "node_modules/old/index.js": "old", "node_modules/old/package.json": "{}" });
    write(process.env.HOME, { "pad/package.json": '{"name":"pad","version":"1.0.0"}', ...many("pad") });
    const npm = (cwd, ...args) => execFileSync("npm", [...args, "--offline", "--no-audit", "--silent"], { cwd });
    npm(process.env.HOME, "pack", "./pad");
    const run = await start(root);
    const written = {
      "node_modules/local/index.js": "local",
      "node_modules/local/package.json": "{}",
      "node_modules/old/extra.js": "extra",
      "test/node_modules/fixture/package.json": "{}",
    };
    const first = await work(run, (dir) => {
      write(dir, { ...written, "node_modules/old/index.js": "patched", "node_modules/.cache/x": "x" });
      write(dir, { "app/package.json": "{}" });
      npm(join(dir, "app"), "install", "--no-save", join(process.env.HOME, "pad-1.0.0.tgz"));
      git(dir, "add", "-A");
    });
    expect(first.saved).toEqual(["app/package.json", ...Object.keys(written)]);
    expect(first.leftOut).toEqual(["app/node_modules/", "node_modules/old/index.js"]);
    const both = (dir) =>
      expect(["index", "extra"].map((name) => read(dir, `node_modules/old/${name}.js`))).toEqual(["old", "extra"]);
    expect(await work(run, both, first.commit)).toEqual({ saved: [], leftOut: [] });
  });

  it("can be forced into an ignored node_modules, which later tasks still get whole", async () => {
    const root = repository({ ".gitignore": "node_modules\n" });
    write(root, many("node_modules/dep"));
    const run = await start(root);
    const { commit, saved, leftOut } = await work(run, (dir) => {
      write(dir, { "node_modules/dep/patch.js": "patch" });
      git(dir, "add", "-f", "node_modules");
      write(dir, { "node_modules/stray.js": "stray" });
    });
    expect([saved, leftOut]).toEqual([["node_modules/dep/patch.js"], ["node_modules/stray.js"]]);
    const both = (dir) =>
      expect(["a", "patch"].map((name) => read(dir, `node_modules/dep/${name}.js`))).toEqual(["a", "patch"]);
    expect(await work(run, both, commit)).toEqual({ saved: [], leftOut: [] });
  });

  it("that a setup command made are neither the task's work nor named", async () => {
    const { saved, leftOut } = await work(await start(repository({ ".gitignore": "dist\n" })), async (dir, lease) => {
      write(dir, { ...many("node_modules/generated"), ...many("dist") });
      expect(await lease.capture({ ...label, local: true })).toBeNull();
      write(dir, { "node_modules/generated/mine.js": "mine" });
    });
    expect([saved, leftOut]).toEqual([["node_modules/generated/mine.js"], []]);
  });

  it("are named, not saved, if the agent's index is damaged or leads out of the worktree", async () => {
    const outside = tempFolder();
    write(outside, { file: "outside" });
    const run = await start(repository({ ".gitignore": "out\n" }));
    const damages = [
      (dir) => write(dir, { ".git/index": "not an index" }),
      (dir) => {
        rmSync(join(dir, "out"), { recursive: true });
        symlinkSync(outside, join(dir, "out"));
      },
    ];
    for (const damage of damages) {
      const { saved, leftOut } = await work(run, (dir) => {
        write(dir, { "out/file": "inside" });
        git(dir, "add", "-f", "out");
        damage(dir);
      });
      expect([saved, leftOut]).toEqual([[], [expect.stringMatching(/^out/)]]);
    }
  });
});
