import { expect, it } from "vitest";
import { writeFiles } from "../../../test-support/project.js";
import { describeWith } from "../../../test-support/services.js";
import { fixedCart, fixWithTest, testFile } from "../../../test-support/shop.mjs";
import { configWith, editTask, fileJob, npmTest, request, shopJob, shopWith, workflowFile } from "./shop-harness.js";

const recheck = (...flags) => ["recheck", "one", "--run-id", "again", ...flags];
const commandsOf = ({ checks }) => checks.map(({ command }) => command);

async function provenShop() {
  const repo = shopWith();
  await repo.ends(0, [...shopJob, ...npmTest]);
  return repo;
}

function commitOn({ git, cwd }, branch, files) {
  git("checkout", "-qb", branch, "main");
  writeFiles(cwd, files);
  git("add", ".");
  git("commit", "-qm", "Go on");
}

describeWith("sandbox")("espalier recheck", () => {
  it("proves a run again from any folder, calls nobody, and takes today's checks", async () => {
    const repo = await provenShop();
    const called = repo.calls();
    const { code, stdout } = await repo.espalier(recheck("--json"), { cwd: repo.home });
    expect([code, Object.keys(JSON.parse(stdout))]).toEqual([0, ["runId", "status", "output"]]);
    expect(JSON.parse(stdout)).toMatchObject({
      runId: "again",
      status: "succeeded",
      output: { checks: [{ command: "npm test" }], proof: { level: "demonstrated", review: { reused: true } } },
    });

    writeFiles(repo.cwd, configWith('checks: ["test -f cart.js"]'));
    const failed = await repo.ends(1, ["recheck", "one", "--check", "test -f LICENSE"]);
    expect(commandsOf(failed)).toEqual(["test -f cart.js", "test -f LICENSE"]);
    expect(failed.reasons).toEqual(['The check "test -f LICENSE" fails.']);
    expect(repo.calls()).toEqual(called);
  });

  it("moves the change onto a branch, where its result can be applied", async () => {
    const repo = await provenShop();
    commitOn(repo, "next", { "NEWS.md": "News\n" });
    const { code, stdout, stderr } = await repo.espalier(recheck("--onto", "next"));
    expect(code, stderr + stdout).toBe(0);
    expect(stdout).toMatch(/^Run again succeeded.*espalier apply again/s);
    expect(repo.git("rev-parse", "espalier/again^")).toBe(repo.git("rev-parse", "next"));
    expect((await repo.espalier(["apply", "again"])).code).toBe(0);
    expect(repo.git("status", "--porcelain")).toBe(" M cart.js\n?? test/count.test.js\n");
    expect(repo.read("cart.js")).toBe(fixedCart["cart.js"]);
  });

  it("exits 1 on a branch that conflicts or whose tests it breaks, and 2 on one that does not exist", async () => {
    const repo = await provenShop();
    commitOn(repo, "clashes", { "cart.js": "exports.total = () => 0;\n" });
    expect(await repo.espalier(recheck("--onto", "clashes"))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("conflicts with clashes in cart.js"),
    });
    expect(await repo.espalier(recheck("--onto", "absent"))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('"absent"'),
    });
    expect(await repo.json("ps")).toMatchObject([{ runId: "one" }]);

    const relies = testFile('test("needs no count", () => { assert.equal(total([{ price: 2 }]), 2); });');
    commitOn(repo, "relies", { "test/other.test.js": relies });
    const { proof } = await repo.ends(1, recheck("--onto", "relies"));
    expect(proof.broken).toEqual(["test/other.test.js > needs no count"]);
    expect(await repo.espalier(["apply", "again"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("--force"),
    });
  });

  it("takes the request and the checks of a workflow file's run from its proof", async () => {
    const prove = `<Prove request="${request}" checks={["npm test"]} reviewer={agents.terra}>${editTask(fixWithTest)}</Prove>`;
    const repo = shopWith({ files: { "flow.tsx": workflowFile(prove) }, config: 'checks: ["test -f cart.js"]' });
    await repo.ends(0, fileJob);
    const output = await repo.ends(0, recheck());
    expect(output.proof).toMatchObject({ level: "demonstrated", review: { reused: true } });
    expect(commandsOf(output)).toEqual(["npm test", "test -f cart.js"]);
  });

  it("asks for the request and a check where the run had neither", async () => {
    const repo = shopWith({ files: { "flow.tsx": workflowFile(editTask(fixWithTest)) } });
    await repo.ends(0, fileJob);
    const refusal = (flag) => ({ code: 2, stderr: expect.stringContaining(flag) });
    expect(await repo.espalier(recheck())).toMatchObject(refusal("--request"));
    expect(await repo.espalier(recheck("--request", request))).toMatchObject(refusal("--check"));
    expect((await repo.ends(0, recheck("--request", request, ...npmTest))).proof.level).toBe("demonstrated");
    expect(repo.reviews()).toBe(1);
  });

  it("keeps its flags and its finished checks when it is interrupted and resumed", async () => {
    const repo = shopWith({
      files: { "test/old.test.js": testFile('test("is unrelated", () => { assert.fail(); });') },
    });
    await repo.ends(1, [...shopJob, ...npmTest]);
    repo.changePlan({ hang: "proof" });
    const running = repo.start(recheck("--allow-failing"));
    await repo.hanging();
    running.child.kill("SIGINT");
    expect(await running.done).toMatchObject({ code: 130, stdout: expect.stringContaining("espalier resume again") });
    const finished = (await repo.json("inspect", "again")).tasks.filter(({ status }) => status === "succeeded");
    expect(finished.length).toBeGreaterThanOrEqual(3);

    repo.changePlan({});
    expect((await repo.ends(0, ["resume", "again"])).proof).toMatchObject({
      level: "demonstrated",
      stillFailing: ["test/old.test.js > is unrelated"],
    });
    expect((await repo.json("inspect", "again")).tasks.slice(0, finished.length)).toEqual(finished);
    expect((await repo.espalier(["apply", "again"])).code).toBe(0);
    expect(repo.read("cart.js")).toBe(fixedCart["cart.js"]);
  });
});
