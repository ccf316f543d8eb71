import { expect, it, onTestFinished, vi } from "vitest";
import { tempFolder, write } from "../../test/folders.js";
import { git, label, open, repository, start } from "../../test/repositories.js";
import { pruneStore } from "../index.js";

const namesOn = (cwd, range) => [...new Set(git(cwd, "log", "--format=%an <%ae>, %cn <%ce>", range).split("\n"))];
const ada = "Ada Ü <ada@example.com>";

function setVariables(variables = {}) {
  const names = ["EMAIL", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
  for (const name of names) vi.stubEnv(name, variables[name]);
  onTestFinished(() => void vi.unstubAllEnvs());
}

function adasRepository() {
  const root = repository();
  setVariables();
  write(process.env.HOME, {
    ".gitconfig": `[includeIf "gitdir:${root}/"]\npath = work\n`,
    work: "[user]\nname = Ada Ü\nemail = ada@example.com\n",
  });
  return root;
}

it("gives every commit on the branch the user's identity, and the tip the id of the result", async () => {
  const root = adasRepository();
  setVariables({ GIT_COMMITTER_NAME: "Robot", GIT_COMMITTER_EMAIL: "robot@example.com" });
  write(root, { "a.txt": "edited" });
  const { workspace, change } = await start(root);
  const [ours, theirs] = [(await change({ b: "b" })).commit, (await change({ c: "c" })).commit];
  const { commit } = await workspace.merge({ ours, theirs, ...label });
  const branch = await workspace.publish({ runId: "run", commit });
  expect(git(root, "rev-parse", branch)).toBe(commit);
  expect(namesOn(root, `main..${branch}`)).toEqual([`${ada}, Robot <robot@example.com>`]);
});

it("keeps a run's identity in another process, also for work that a prune has saved", async () => {
  const [root, stateDir] = [adasRepository(), tempFolder()];
  const first = await open(root, { stateDir });
  const snapshot = await first.snapshot(label);
  const attempt = { ...label, name: "one", base: snapshot.commit };
  const lease = await first.lease(snapshot.commit);
  await lease.assign(attempt);
  write(lease.dir, { b: "b" });
  await first.close();

  write(process.env.HOME, { work: "[user]\nname = Worker\nemail = worker@example.com\n" });
  await pruneStore({ stateDir, cwd: root });
  const second = await open(root, { stateDir, snapshot });
  const { commit } = await second.findAttempt(attempt);
  const squashed = await second.squash({ from: snapshot.commit, to: commit }, { ...label, message: "All" });
  for (const id of [commit, squashed]) expect(namesOn(second.gitDir, `${id}^!`)).toEqual([`${ada}, ${ada}`]);
});

it("uses Espalier's name where git would have to guess", async () => {
  const root = repository();
  setVariables();
  const { workspace, change } = await start(root);
  const own = "Espalier <espalier@localhost>";
  expect(namesOn(workspace.gitDir, `${(await change({ b: "b" })).commit}^!`)).toEqual([`${own}, ${own}`]);
});
