import { expect, it } from "vitest";
import { writeFiles } from "../../../test-support/project.js";
import { shellLine } from "../src/display/format.js";
import { bin, job, mainJob, setUp } from "./harness.js";

it("diff shows a terminal every character, and gives a pipe the exact bytes", async () => {
  const text = "a\x1b]0;run()\x07\rb\u202ec\u200b\n";
  const docs = { "no\u202etes.txt": text, "script.js": "// \0\nhidden();\n" };
  const repo = setUp({ plan: { parallel: true, edits: { docs } } });
  expect((await repo.espalier(mainJob)).code).toBe(0);
  const onTerminal = async (...words) => {
    const line = [process.execPath, bin, ...words];
    const args = process.platform === "darwin" ? ["-q", "/dev/null", ...line] : ["-qec", shellLine(line), "/dev/null"];
    return (await repo.espalier(args, { command: ["script"] })).stdout.replaceAll("\r\n", "\n");
  };

  const shown = await onTerminal("diff", "one");
  expect(shown).toContain(
    "+++ b/no<U+202E>tes.txt\n@@ -0,0 +1 @@\n+a<U+001B>]0;run()<U+0007><U+000D>b<U+202E>c<U+200B>\n",
  );
  expect(shown).toContain("+// <U+0000>\n+hidden();\n");
  expect(await onTerminal("diff", "one", "--stat")).toContain("no<U+202E>tes.txt");
  expect((await repo.espalier(["diff", "one"])).stdout).toContain(`+${text}`);
});

it("prints no secret of the environment, a .env file or a check, and a recheck still runs that check", async () => {
  const [variable, dotenv] = [["q7Zp4mXv", "9TbK2wRd"].join(""), ["h3Ns8cLy", "5GfJ6uEa"].join("")];
  const plan = { answers: { root: { summary: `Used ${variable} and ${dotenv}` } } };
  const repo = setUp({ plan, env: { SHOP_TOKEN: variable }, files: { ".gitignore": ".env\n" } });
  writeFiles(repo.cwd, { ".env": `API_KEY=${dotenv}\n` });
  const check = `echo ${variable} && test ${variable} = "$(printf %s%s q7Zp4mXv 9TbK2wRd)" && npm test`;
  const ran = await repo.espalier([...job, "--check", check, "--max-concurrency", "4", "--run-id", "one"]);
  const again = await repo.espalier(["recheck", "one"]);
  expect([ran.code, again.code], ran.stderr + again.stderr).toEqual([0, 0]);
  const printed = JSON.stringify([ran, again, await repo.json("inspect", "one"), await repo.espalier(["logs", "one"])]);
  expect(printed).toContain("Used [redacted] and [redacted]");
  expect([variable, dotenv].filter((secret) => printed.includes(secret))).toEqual([]);
});
