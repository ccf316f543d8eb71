import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { openWorkspace } from "@espalier/workspace";
import { expect, it, onTestFinished } from "vitest";
import { describeWith, done, failureOf, inOrder, scene, tempFolder, write } from "./harness.js";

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
