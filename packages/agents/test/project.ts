import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { openWorkspace } from "@espalier/workspace";
import { onTestFinished } from "vitest";
import { done, inOrder, scene, write } from "./harness.js";

/** A checkout and a state folder in the home folder, as most users have them, and a lease such as the runtime takes. */
export async function project(steps, moreFiles = () => ({}), sealOf = (_made) => undefined) {
  const made = await scene((turn) => inOrder(...steps(checkout), done)(turn));
  const checkout = join(made.home, "project");
  write(checkout, { "a.txt": "one\n", ".gitignore": "node_modules\n.env\n", ".env": "HIDDEN" });
  write(checkout, { "node_modules/kit/index.js": "installed\n", "node_modules/old/index.js": "GONE\n" });
  write(made.home, { ".cache/warm": "warm\n", ".ssh/id": "HIDDEN", ".claude/own": "HIDDEN", ".codex/own": "HIDDEN" });
  write(checkout, moreFiles(made));
  execFileSync("git", ["init", "--quiet"], { cwd: checkout });
  const stateDir = join(made.home, ".local/state/espalier/project");
  const workspace = await openWorkspace({ cwd: checkout, stateDir, seal: sealOf(made) });
  onTestFinished(() => workspace.close());
  const { commit } = await workspace.snapshot({ runId: "run" });
  const call = async (agent, { lease, ...overrides } = {}) => {
    lease ??= await workspace.lease(commit, { confined: agent.confinesCommands });
    const reply = await agent.generate(made.request({ workspace: async () => lease.dir, ...overrides }));
    return { lease, reply };
  };
  return { ...made, checkout, call };
}
