import { chmodSync, existsSync, mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { describeWith } from "../../../../test-support/services.js";
import { setEnv, tempFolder, tempHome, write } from "../../test/folders.js";
import { repository, start } from "../../test/repositories.js";
import { makeScratch, runConfined, scratchRoot, stateRoot } from "../index.js";
import { worktreeAround } from "../worktree/slot.js";
import { resolvePolicy } from "./policy.js";
import { seatbeltProfile } from "./seatbelt.js";
import { noteStateFolder } from "./state-folders.js";

const STATE = { "journal.db": "HIDDEN", "memory.db": "HIDDEN" };

async function shell(script, { root }, { credentials = false, ...options } = {}) {
  const confinement = { writable: [root], network: false, credentials };
  return (await runConfined({ command: "sh", args: ["-c", script], cwd: root, confinement, ...options })).stdout;
}

/** A lease, and folders of other projects and runs. Each of them has a file that says HIDDEN. */
async function setUp() {
  const root = repository();
  const [moved, chosen, earlier, mixed, stateDir] = Array.from({ length: 5 }, () => tempFolder());
  setEnv({ XDG_STATE_HOME: moved, ESPALIER_HOME: chosen });
  const roots = [join(moved, "espalier"), join(process.env.HOME, ".local/state/espalier")];
  const scratch = await makeScratch();
  onTestFinished(() => rmSync(scratch, { recursive: true }));
  const folders = [...roots.map((folder) => join(folder, "project")), chosen, earlier, mixed, stateDir, scratch];
  for (const folder of folders) write(folder, STATE);
  write(mixed, { notes: "the user's own\n" });
  for (const folder of [earlier, mixed]) {
    const { workspace, base } = await start(root, { stateDir: folder });
    write((await workspace.lease(base)).root, { work: "HIDDEN" });
  }
  const { workspace, base, change } = await start(root, { stateDir });
  const { commit } = await change({ work: "HIDDEN" });
  return { workspace, base, commit, roots, folders, mixed, lease: await workspace.lease(base) };
}

describeWith("sandbox")("a confined command", () => {
  it.each([false, true])("sees its own run only, with credentials: %s", async (credentials) => {
    const { workspace, commit, folders, mixed, lease } = await setUp();
    const script = `grep -rhs HIDDEN ${folders.join(" ")}; git show ${commit}:work
      git --git-dir=${workspace.gitDir} show ${commit}:work; cat ${mixed}/notes; git show HEAD:a.txt`;
    expect(await shell(script, lease, { credentials })).toBe("the user's own\na\n");
  });

  it("cannot change the packs that it shares with other leases", async () => {
    const { lease } = await setUp();
    const script = `cd "$(head -n 1 .git/objects/info/alternates)/pack" && { chmod u+w * || touch new || echo refused; }`;
    expect(await shell(script, lease)).toBe("refused\n");
  });

  it("does not see what other runs make after it has started", async () => {
    const { roots, lease } = await setUp();
    const later = [join(roots[0], "later"), join(scratchRoot(), `later-${process.pid}`)];
    onTestFinished(() => rmSync(later[1], { recursive: true, force: true }));
    const onLine = (line) => {
      if (line !== "started") return;
      for (const folder of later) write(folder, STATE);
      write(lease.root, { go: "" });
    };
    const script = `echo started; until [ -e go ]; do sleep 0.05; done; grep -rhs HIDDEN ${later.join(" ")}; echo end`;
    expect(await shell(script, lease, { onLine })).toBe("started\nend\n");
  });

  it("with credentials runs a script from the worktree that holds its workflow", async () => {
    const { workspace, base, lease } = await setUp();
    const code = await workspace.lease(base);
    write(code.root, { "agent.sh": 'cat "$(dirname "$0")/a.txt"' });
    expect(await shell(`sh ${code.root}/agent.sh`, lease, { credentials: true })).toBe("a\n");
  });
});

it("gives Seatbelt the same lists", async () => {
  const { roots, folders, lease } = await setUp();
  const confinement = { writable: [lease.root], network: false };
  const view = { root: lease.root, dir: lease.root, disposable: [], offline: {} };
  const options = { confinement, cwd: lease.root, env: process.env, command: "sh", view, binds: [] };
  const profile = seatbeltProfile(resolvePolicy(options));
  for (const path of [...roots, folders[2], folders[3], `${folders[4]}/journal.db`, folders[5], scratchRoot()]) {
    expect(profile).toContain(`(deny file-read* file-write* (subpath "${path}"))`);
  }
  expect(profile).toContain(`(allow file-read* (subpath "${worktreeAround(lease.root).slot.objects}"))`);
  expect(profile).toContain(`(allow file-read-metadata (literal "${folders[5]}"))`);
});

describe("the notes of state folders", () => {
  it("forget a folder that is gone, and need no writable home", () => {
    tempHome();
    setEnv({ XDG_STATE_HOME: undefined });
    const [gone, kept] = [tempFolder(), tempFolder()];
    noteStateFolder(gone);
    rmSync(gone, { recursive: true });
    for (const folder of [kept, kept, join(stateRoot(), "project")]) noteStateFolder(folder);
    expect(readdirSync(join(stateRoot(), ".elsewhere"))).toHaveLength(1);

    write(kept, { file: "" });
    setEnv({ XDG_STATE_HOME: join(kept, "file") });
    noteStateFolder(kept);
    expect(existsSync(stateRoot())).toBe(false);
  });
});

it.each(["a link", "open to others"])("refuses a folder for temporary files that is %s", (fault) => {
  setEnv({ TMPDIR: tempFolder() });
  const root = scratchRoot();
  rmSync(root, { recursive: true });
  if (fault === "a link") symlinkSync(tempFolder(), root);
  else mkdirSync(root);
  chmodSync(root, fault === "a link" ? 0o700 : 0o777);
  expect(scratchRoot).toThrow(/set TMPDIR/);
});
