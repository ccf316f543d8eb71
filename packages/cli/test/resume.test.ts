import { expect, it } from "vitest";
import { fix, writeFiles } from "../../../test-support/project.js";
import { job, setUp } from "./harness.js";

const scripted = new URL("scripted-agents.mjs", import.meta.url).href;
const replies = new URL("../../../test-support/replies.mjs", import.meta.url).href;
const config = `
  import { commandAgent } from "@espalier/agents";
  import { agents } from "${scripted}";
  import { complete, delegate, node } from "${replies}";
  const generate = async ({ task: { meta: { trellis } } }) =>
    ({ output: trellis.phase === "initial" ? delegate(node("fix", "luna", "execute")) : complete(trellis) });
  const luna = commandAgent({ id: "luna", command: "sh", args: [process.env.SCRIPT_DIR + "/agent.sh"] });
  export default { agents: { ...agents, sol: { id: "sol", generate }, luna }, sandbox: false };`;

const reply = {
  outcome: { tag: "complete", summary: "Done", acceptance: [{ id: "done", status: "passed", evidence: ["Seen"] }] },
};
const writing = (text) => `cat > /dev/null; echo '${text}' > sum.js; echo '${JSON.stringify(reply)}'`;

async function crashedRun() {
  const repo = setUp({ files: { "espalier.config.mjs": config } });
  const setAgent = (script) => writeFiles(repo.base, { "agent.sh": script });
  setAgent("exit 1");
  const first = await repo.espalier([
    ...job,
    "--check",
    "node sum.test.js",
    "--max-concurrency",
    "4",
    "--run-id",
    "one",
  ]);
  expect(first).toMatchObject({ code: 1, stdout: expect.stringMatching(/espalier resume one +# make 1 crashed call/) });
  return { ...repo, setAgent };
}

it("resume calls an agent again whose command exited 1 and has been mended", async () => {
  const repo = await crashedRun();
  repo.setAgent(writing(fix["sum.js"].trim()));
  expect(await repo.json("resume", "one")).toMatchObject({ status: "succeeded" });
});

it("resume says when it can change nothing, writes nothing, and names what can help", async () => {
  const repo = await crashedRun();
  repo.setAgent(writing("module.exports = () => 0;"));
  expect(await repo.espalier(["resume", "one"])).toMatchObject({
    code: 1,
    stderr: expect.not.stringContaining("cannot"),
  });
  const { stdout: events } = await repo.espalier(["logs", "one", "--json"]);
  expect(await repo.espalier(["resume", "one"])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/A resume cannot change how run one ended.*espalier recheck one.*fork one --at/s),
  });
  expect((await repo.espalier(["logs", "one", "--json"])).stdout).toBe(events);
});
