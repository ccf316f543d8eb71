// Makes a repository for the experiment and runs it there. With --real it uses your agents. Other options are passed on.

import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { probeSandbox } from "@espalier/workspace";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const real = process.argv.includes("--real");
const options = process.argv.slice(2).filter((word) => word !== "--real");

const cwd = mkdtempSync(join(tmpdir(), "espalier-experiment-"));
cpSync(here("repository"), cwd, { recursive: true });
// Git ignores the experiment, so no worktree holds the hidden tests, and the sandbox hides the checkout that does.
writeFileSync(join(cwd, ".gitignore"), "/experiment\n/espalier.config.mjs\n");
for (const name of ["experiment.ts", "cases.yaml", "hidden", "scripted-agents.mjs"])
  cpSync(here(name), join(cwd, "experiment", name), { recursive: true });
const settings = [
  "user.name=Demo",
  "user.email=demo@example.invalid",
  "commit.gpgsign=false",
  "core.hooksPath=/dev/null",
];
for (const args of ["init -q", "add .", "commit -qm Start"])
  execFileSync("git", [...settings.flatMap((setting) => ["-c", setting]), ...args.split(" ")], {
    cwd,
    stdio: "ignore",
  });

if (!real) {
  const sandbox = await probeSandbox();
  writeFileSync(
    join(cwd, "espalier.config.mjs"),
    `import { agents } from "./experiment/scripted-agents.mjs";\n\nexport default { agents, sandbox: ${sandbox.ok} };\n`,
  );
  console.error(`The agents of this demo are scripted: no model is called, nothing is spent, and the price is made up.
The result tests the plumbing. It is no evidence about models.${sandbox.ok ? "" : `\nIts commands run with sandbox: false. ${sandbox.problem}`}`);
}
console.error(
  `The repository is ${cwd}\n\n$ ${["espalier experiment run experiment/experiment.ts", ...options].join(" ")}\n`,
);

const espalier = here("../../bin/espalier.js");
const args = [espalier, "experiment", "run", "experiment/experiment.ts", ...options];
const { status } = spawnSync(process.execPath, args, { cwd, stdio: "inherit" });
console.error(
  `\nTo see it in the web UI, under Experiments:\n  cd "${cwd}" && node "${espalier}" ui --workflow trellis`,
);
process.exitCode = status ?? 1;
