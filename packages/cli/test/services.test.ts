// Services, variables and files that checks need, through the built command and in the sandbox.

import { expect, it } from "vitest";
import { writeFiles } from "../../../test-support/project.js";
import { startRedis } from "../../../test-support/redis.js";
import { describeWith } from "../../../test-support/services.js";
import { testFile } from "../../../test-support/shop.mjs";
import { configWith, npmTest, shopJob, shopWith } from "./shop-harness.js";

const job = [...shopJob, ...npmTest];
const lineIn = (text) => /^ *((?:sandbox|include): .*,)$/m.exec(text)?.[1];
const ping = (port) => `const socket = require("node:net").connect(${port}, "localhost").end("PING\\r\\n");
  assert.equal(String((await require("node:events").once(socket, "data"))[0]), "+PONG\\r\\n");`;

/** Expects a refusal before any call, and then puts the line that it prints in the config. */
async function mendAsTold(repo) {
  const { code, stdout, stderr } = await repo.espalier(job);
  expect(code, stderr + stdout).toBe(2);
  expect(repo.calls()).toEqual([]);
  writeFiles(repo.cwd, configWith(lineIn(stderr)));
  return lineIn(stderr);
}

describeWith("redis")("a local Redis", () => {
  it("works with the line that the refusal prints, in a resume and in a recheck", async () => {
    const port = await startRedis();
    const repo = shopWith({
      files: { "test/redis.test.js": testFile(`test("pings", async () => { ${ping(port)} });`) },
    });
    expect(await mendAsTold(repo)).toBe(`sandbox: { ports: [${port}] },`);
    expect((await repo.ends(0, ["resume", "one"])).proof.level).toBe("demonstrated");
    expect((await repo.ends(0, ["recheck", "one"])).proof.level).toBe("demonstrated");
  });

  it("is among the causes that doctor --compare gives for each test that differs or is skipped", async () => {
    const port = await startRedis();
    const files = {
      "test/redis.test.js": testFile(`test("pings", async () => { ${ping(port)} });`),
      "test/pay.test.js": testFile('test("pays", { skip: !process.env.PAY_KEY }, () => {}); test.skip("refunds");'),
    };
    const repo = shopWith({ files, env: { PAY_KEY: "k" } });
    const { code, stdout } = await repo.espalier(["doctor", "--compare", ...npmTest]);
    expect(code).toBe(1);
    expect(stdout).toMatch(new RegExp(`pings passes by hand, and fails in a run\\s+A service listens on port ${port}`));
    expect(stdout).toMatch(/pays passes by hand, and is skipped in a run\s+Likely: The variable PAY_KEY/);
    expect(stdout).toMatch(/refunds is skipped both by hand and in a run/);
    expect(lineIn(stdout)).toBe(`sandbox: { ports: [${port}], env: ["PAY_KEY"] },`);

    writeFiles(repo.cwd, configWith(lineIn(stdout)));
    const found = await repo.espalier(["doctor", "--compare"]);
    expect(found).toMatchObject({ code: 0, stdout: expect.stringMatching(/\(found: test\).*npm test passes both/s) });
    const failing = await repo.espalier(["doctor", "--compare", "--check", "exit 1"]);
    expect(failing).toMatchObject({ code: 1, stdout: expect.stringContaining("Make it pass in this shell") });
    expect(await repo.json("ps")).toEqual([]);
  });
});

describeWith("sandbox")("what looks secret", () => {
  it("reaches the checks with the line that the refusal prints, and stays out of the journal and the report", async () => {
    const env = { SHOP_AUTH: "open-the-shop-door", OTHER_TOKEN: "another-value" };
    const files = {
      ".gitignore": ".env\n",
      ".env": "PAY_SECRET=q7Lm2Xv9Rt4Zk8Wb\n",
      "test/file.test.js": testFile(
        'test("reads", () => console.log(require("node:fs").readFileSync(".env", "utf8")));',
      ),
      "test/auth.test.js": testFile(`test("signs in", () => {
  console.log("with", process.env.SHOP_AUTH ?? assert.fail("SHOP_AUTH is not set"));
});`),
    };
    const repo = shopWith({ files, env });
    expect(await mendAsTold(repo)).toBe('sandbox: { env: ["SHOP_AUTH"] }, include: [".env"],');
    const { code, stdout } = await repo.espalier(["resume", "one"]);
    expect(code, stdout).toBe(0);
    expect(stdout).toContain("variables, which look secret: OTHER_TOKEN.");
    const stored = stdout + (await repo.espalier(["logs", "one", "--json"])).stdout;
    expect(stored).toContain("with [redacted]");
    expect(stored).not.toMatch(/open-the-shop-door|another-value|q7Lm2Xv9Rt4Zk8Wb/);
  });

  it("is included by a glob, and an entry that matches nothing is refused", async () => {
    const reads = 'test("reads", () => console.log(require("node:fs").readFileSync("apps/a/.env.test", "utf8")));';
    const files = {
      ".gitignore": ".env*\n",
      "apps/a/.env.test": "A_KEY=q7Lm2Xv9Rt4Zk8Wb\n",
      "test/a.test.js": testFile(reads),
    };
    const repo = shopWith({ files, config: 'include: ["**/.env.*", "keys/*.pem"]' });
    const { code, stderr } = await repo.espalier(job);
    expect([code, repo.calls()]).toEqual([2, []]);
    expect(stderr).toContain('matches "keys/*.pem" of "include"');

    writeFiles(repo.cwd, configWith('include: ["**/.env.*"]'));
    const { baseline } = await repo.ends(0, job);
    expect(baseline[0].output).toContain("A_KEY=[redacted]");
  });
});
