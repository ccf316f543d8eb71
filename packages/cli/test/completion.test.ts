import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { expect, it } from "vitest";
import { expectedAfter } from "../src/commands/completion/candidates.js";
import { bin, job, setUp } from "./harness.js";

it("follows any command that the program has", () => {
  const program = new Command("espalier");
  program.command("secret", { hidden: true });
  program.command("group").command("redo <run> [file]").option("--note <text>").option("--json");
  const after = (line) => expectedAfter(program, line.split(" "));
  expect(after("").candidates.map(({ word }) => word)).toEqual(["group", "help"]);
  expect(after("group redo --json --note x o")).toMatchObject({ from: "runs", prefix: "o" });
  expect(after("group redo --note=x one ").from).toBe("files");
  for (const line of ["group redo --note ", "group redo --note =", "group redo --note="])
    expect(after(line)).toEqual({ prefix: "", candidates: [] });
});

it("completes commands, options, choices and run ids in bash, and runs nothing that was typed", async () => {
  const repo = setUp({ plan: { review: false } });
  await repo.espalier([...job, "--max-concurrency", "4", "--run-id", "refund"]);
  const lines = ["di", "apply --f", "graph trellis --format = m", "diff --stat re", "diff '$(touch ran)'"];
  const script = `espalier() { "${process.execPath}" "${bin}" "$@"; }
eval "$(espalier completion bash)"
${lines.map((line) => `COMP_WORDS=(espalier ${line}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _espalier; echo "\${COMPREPLY[*]}"`).join("\n")}`;
  writeFileSync(join(repo.base, "try.sh"), script);
  const { stdout } = await repo.espalier([join(repo.base, "try.sh")], { command: ["/bin/bash"] });
  expect(stdout.split("\n")).toEqual(["diff discard", "--force", "mermaid", "refund", "", ""]);
  expect(repo.git("status", "--short")).toBe("");
});
