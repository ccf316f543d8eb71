import { execFileSync } from "node:child_process";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeScratch, openWorkspace } from "@espalier/workspace";
import { expect, it, onTestFinished, vi } from "vitest";
import { worktreeAround } from "../../workspace/src/worktree/slot.js";
import { agentCliBin, describeWith, done, failureOf, inOrder, read, scene, tempFolder, write } from "./harness.js";

for (const client of ["claude", "codex"]) {
  describeWith(client)(client, () => {
    it("leaves only its edit in a leased worktree, and cannot write in the private repository", async () => {
      const script = (turn) =>
        inOrder(
          { edit: { path: "a.txt", oldText: "one", newText: "two" } },
          { shell: `git diff; touch ${workspace.gitDir}/planted ${workspace.gitDir}/refs/planted` },
          done,
        )(turn);
      const { agent, request, dir, results } = await scene(script);
      write(dir, { "a.txt": "one\n" });
      execFileSync("git", ["init", "--quiet"], { cwd: dir });
      const workspace = await openWorkspace({ cwd: dir, stateDir: tempFolder() });
      onTestFinished(() => workspace.close());
      const lease = await workspace.lease((await workspace.snapshot({ runId: "run" })).commit);

      await agent(client).generate(request({ workspace: async () => lease.dir }));
      const change = await lease.capture({ runId: "run", message: "Edit" });
      expect(change.files.map(({ path }) => path)).toEqual(["a.txt"]);
      expect(results()[1]).toContain("+two");
      expect(["planted", "refs/planted"].filter((path) => existsSync(join(workspace.gitDir, path)))).toEqual([]);
    });

    it("gives up on a server that is gone", async () => {
      const { agent, request, server } = await scene();
      await server.close();
      const made = agent(client, { env: { CLAUDE_CODE_MAX_RETRIES: "1" } });
      expect((await failureOf(made.generate(request()))).kind).toBe("transient");
    });
  });
}

for (const client of ["claude", "codex", "anthropic"]) {
  describeWith(client === "anthropic" ? "sandbox" : client)(`${client} in a leased worktree`, () => {
    it.each(["beside", "inside"])("reads neither the checkout nor a state folder %s it", async (place) => {
      const script = (turn) => {
        // A file that was there when the call began may go, as a journal's log does.
        rmSync(join(stateDir, "journal.db-wal"), { force: true });
        return inOrder(
          { shell: `cat ${secrets.join(" ")} 2>&1; ln -s ${dir}/.env link; tool; git show HEAD:sub/a.txt` },
          { shell: `cat ${dir}/.env` },
          ...[...secrets, "link"].map((path) => ({ read: path })),
          client === "claude"
            ? { tool: { name: "Grep", input: { pattern: "HID", path: dir, output_mode: "content" } } }
            : { read: "a.txt" },
          { shell: "echo shell > ../made; npm config get @team:registry" },
          { write: { path: "written", text: "tool\n" } },
          done,
        )(turn);
      };
      const { agent, request, dir, results, env, home } = await scene(script);
      const stateDir = place === "inside" ? join(dir, ".state") : tempFolder();
      write(dir, { "sub/a.txt": "committed\n", ".gitignore": ".env\n.tools\n.state\n", ".env": "HIDDEN" });
      write(dir, { ".tools/tool": "#!/bin/sh\necho installed" });
      write(home, { ".npmrc": "@team:registry=http://registry.test/\n//registry.test/:_authToken=HIDDEN" });
      write(stateDir, { "journal.db": "HIDDEN", "journal.db-wal": "" });
      execFileSync("git", ["init", "--quiet"], { cwd: dir });
      const workspace = await openWorkspace({ cwd: join(dir, "sub"), stateDir });
      onTestFinished(() => workspace.close());
      const { commit } = await workspace.snapshot({ runId: "run" });
      const [lease, other] = [await workspace.lease(commit), await workspace.lease(commit)];
      write(other.root, { work: "HIDDEN" });
      const secrets = [join(dir, ".env"), join(stateDir, "journal.db"), join(other.root, "work")];
      const PATH = `${dir}/.tools:${env.PATH}`;
      vi.stubEnv("PATH", PATH);

      const made = agent(client, client === "anthropic" ? {} : { env: { PATH } });
      await made.generate(request({ workspace: async () => lease.dir, workspaceRoot: async () => lease.root }));
      expect(results()[0]).toMatch(/installed\ncommitted/);
      expect(results().at(-2)).toContain("http://registry.test/");
      expect(results().join()).not.toContain("HIDDEN");
      expect([read(lease.root, "made"), read(lease.dir, "written")]).toEqual(["shell\n", "tool\n"]);
    });

    it("sees its own run only, even of what appears during the call", async () => {
      const script = (turn) => {
        for (const file of secrets) write("/", { [file]: "HIDDEN" });
        return inOrder(
          { shell: `cat ${secrets.join(" ")}; git show ${commit}:work; git log --format=%s` },
          { shell: `git --git-dir=${workspace.gitDir} show ${commit}:work` },
          {
            shell: `cd "$(head -n 1 .git/objects/info/alternates)/pack" && { chmod u+w * || touch new || echo kept-$?; }`,
          },
          ...secrets.map((path) => ({ read: path })),
          done,
        )(turn);
      };
      const { agent, request, dir, results, home } = await scene(script);
      const [states, elsewhere, scratch] = [join(home, ".local/state/espalier"), tempFolder(), await makeScratch()];
      onTestFinished(() => rmSync(scratch, { recursive: true }));
      const secrets = [
        ...["own/memory.db", "later/journal.db"].map((path) => join(states, path)),
        join(elsewhere, "journal.db"),
        join(scratch, "token"),
      ];
      write(dir, { "a.txt": "a\n" });
      execFileSync("git", ["init", "--quiet"], { cwd: dir });
      const leaseIn = async (stateDir) => {
        const workspace = await openWorkspace({ cwd: dir, stateDir });
        onTestFinished(() => workspace.close());
        const base = (await workspace.snapshot({ runId: "earlier" })).commit;
        return { workspace, base, earlier: await workspace.lease(base) };
      };
      await leaseIn(elsewhere);
      const { workspace, base, earlier } = await leaseIn(join(states, "own"));
      write(earlier.root, { work: "HIDDEN" });
      const { commit } = await earlier.capture({ runId: "earlier", message: "Work" });
      await earlier.release();
      const lease = await workspace.lease(base);

      await agent(client).generate(request({ workspace: async () => lease.dir }));
      expect(results()[0]).toContain("Snapshot");
      expect(results()[2]).toContain("kept-1");
      expect(results().join()).not.toContain("HIDDEN");
    });
  });
}

for (const client of ["claude", "codex"]) {
  describeWith(client)(`${client} installed inside the checkout`, () => {
    it("still runs commands", async () => {
      const { agent, request, dir, results } = await scene(inOrder({ shell: "git log --format=%s" }, done));
      execFileSync("git", ["init", "--quiet"], { cwd: dir });
      const workspace = await openWorkspace({ cwd: dir, stateDir: tempFolder() });
      onTestFinished(() => workspace.close());
      const lease = await workspace.lease((await workspace.snapshot({ runId: "run" })).commit);
      // The test copies are too large to move, so the folder that holds them is made private instead.
      const { slot, record } = worktreeAround(lease.root);
      record.privateFolders.push(join(agentCliBin, "../.."));
      writeFileSync(slot.record, JSON.stringify(record));
      await agent(client).generate(request({ workspace: async () => lease.dir }));
      expect(results()[0]).toContain("Snapshot");
    });
  });
}
