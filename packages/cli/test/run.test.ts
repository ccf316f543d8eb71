import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { fix } from "../../../test-support/project.js";
import { setUp } from "./harness.js";

const check = ["--check", "grep -q 'a + b' sum.js"];
const sums = ({ edits, files } = {}) => setUp({ files, plan: { review: false, edits: { terra: fix, ...edits } } });
const nodesOf = (repo) => repo.calls().map(({ id }) => /([\w-]+):\w+/.exec(id)[1]);

async function exits(code, running) {
  const result = await running;
  expect(result.code, result.stderr + result.stdout).toBe(code);
  return result;
}

describe("espalier run", () => {
  it("says first what it found, also from a subfolder, and its result can be read, rechecked and applied", async () => {
    const repo = sums({ files: { "docs/notes.md": "Notes\n" }, edits: { terra: { "../sum.js": fix["sum.js"] } } });
    const cwd = join(repo.cwd, "docs");
    const { stderr, stdout } = await exits(0, repo.espalier(["run", "Make it add", "--run-id", "one"], { cwd }));
    expect(stderr.split("\n").slice(0, 3)).toEqual([
      "Checks: cd ..; npm test (found: test)",
      expect.stringMatching(/^Agents: terra works, and sol plans/),
      expect.stringMatching(/^Ceiling: 20(\.0)?M tokens, 120 minutes\. To change that, give --max-usd/),
    ]);
    expect([stdout, nodesOf(repo)]).toEqual([expect.stringContaining("demonstrated"), ["terra", "proof"]]);
    expect((await repo.espalier(["diff"])).stdout).toContain(`+${fix["sum.js"]}`);
    expect((await repo.json("recheck", "one")).output.proof).toMatchObject({
      level: "demonstrated",
      review: { reused: true },
    });
    await exits(0, repo.espalier(["apply", "one"]));
    expect([repo.read("sum.js"), repo.calls().length]).toEqual([fix["sum.js"], 2]);
  });

  it("refuses wrong usage before any call, and names the fix", async () => {
    const repo = sums({ files: { "package.json": null, "sum.test.js": null } });
    for (const [args, message] of [
      [["run", "Make it add"], '--check "make test"'],
      [["run", "make", "it", "add"], "Put the request in quotes"],
      [["run"], "Give the request"],
      [["run", "Add", "--file", "sum.js"], "not both"],
      [["run", "--file", "missing.md"], "missing.md"],
      [["run", "Add", "--plan", "--rivals", "2"], "Give one of the two"],
      [["run", "Add", "--rivals", "9"], "at most 8"],
      [["revise", "Round it"], "no run"],
      [["revise", "round", "it", "up"], "in quotes"],
    ])
      expect((await exits(2, repo.espalier(args))).stderr).toContain(message);
    expect(repo.calls()).toEqual([]);
  });

  it("takes the request from a file, and with --plan starts at the planner", async () => {
    const repo = sums();
    writeFileSync(join(repo.base, "request.md"), "Make it add\r\n\r\nFixes #412\r\n");
    await exits(0, repo.espalier(["run", "--file", "../request.md", "--plan", "--run-id", "one", ...check]));
    expect(nodesOf(repo)).toEqual(["plan", "fix", "plan", "proof"]);
    expect(repo.git("log", "--format=%B", "main..espalier/one")).toMatch(/^Make it add\n.*\nFixes #412\n/s);
  });

  it("takes the request from standard input, and with --rivals raises the ceiling", async () => {
    const repo = sums({ edits: { "rival-2": fix } });
    const args = ["run", "--rivals", "2", "--run-id", "one", ...check];
    const { stderr } = await exits(0, repo.espalier(args, { stdin: "Make `sum` add $1\n" }));
    expect([stderr, nodesOf(repo).sort()]).toEqual([
      expect.stringMatching(/Ceiling: 30/),
      ["proof", "rival-1", "rival-2"],
    ]);
    expect(repo.git("log", "--format=%s", "main..espalier/one")).toBe("Make `sum` add $1\n");
  });

  it("stops at its budget, and a resume with more pays only for what is left", async () => {
    const repo = sums();
    const stopped = await exits(1, repo.espalier(["run", "Add", "--max-tokens", "1200", "--run-id", "one", ...check]));
    expect(stopped.stdout).toMatch(/espalier resume one --max-tokens/);
    expect(nodesOf(repo)).toEqual(["terra"]);
    expect((await repo.json("resume", "one", "--max-tokens", "9000")).output.proof.level).toBe("demonstrated");
    expect(nodesOf(repo)).toEqual(["terra", "proof"]);
  });
});

it("espalier revise builds on the named or the latest run, and the whole can be read, rechecked and applied", async () => {
  const repo = sums();
  const revise = (edits, ...args) => {
    repo.setPlan({ edits: { terra: edits } });
    return exits(0, repo.espalier(["revise", ...args]));
  };
  await exits(0, repo.espalier(["run", "Make it add", "--run-id", "one", ...check]));
  expect((await exits(2, repo.espalier(["revise", "one"]))).stderr).toContain("Give the feedback too");
  const second = await revise({ "NOTES.md": "Sums add.\n" }, "one", "Write it down", "--run-id", "two");
  expect(second.stderr).toContain(`Checks: ${check[1]}`);
  const { stderr } = await revise({ "NEWS.md": "News\n" }, "Tell the news", "--run-id", "three");
  expect(stderr).toMatch(/^The latest run is two/);
  expect(repo.git("log", "--format=%B", "main..espalier/three")).toMatch(
    /^Make it add\n.*Write it down.*Tell the news/s,
  );
  expect(repo.git("rev-parse", "espalier/three^")).toBe(repo.git("rev-parse", "main"));
  expect((await repo.espalier(["diff"])).stdout.match(/(?<=^\+\+\+ b\/).*/gm)).toEqual([
    "NEWS.md",
    "NOTES.md",
    "sum.js",
  ]);
  expect((await repo.json("recheck", "three")).output.proof.level).toBe("demonstrated");
  await exits(0, repo.espalier(["apply", "three"]));
  expect((await repo.espalier(["inspect", "three"])).stdout).toMatch(/\nApplied\n(?!.*espalier apply)/s);
  expect((await repo.espalier(["ps"])).stdout).toMatch(/^two .* Revision: Write it down$/m);
  expect(repo.git("status", "--porcelain")).toBe(" M sum.js\n?? NEWS.md\n?? NOTES.md\n");
});
