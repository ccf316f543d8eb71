// Makes a repository for the experiment and runs it there. With --real it uses your agents. Other options are passed on.

import { cpSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { probeSandbox } from "@espalier/workspace";
import { commitAll, runEspalier, uiCommand } from "../scratch.mjs";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const real = process.argv.includes("--real");
const options = process.argv.slice(2).filter((word) => word !== "--real");

const cwd = mkdtempSync(join(tmpdir(), "espalier-experiment-"));
cpSync(here("repository"), cwd, { recursive: true });
// Git ignores the experiment, so no worktree holds the hidden tests, and the sandbox hides the checkout that does.
writeFileSync(join(cwd, ".gitignore"), "/experiment\n/espalier.config.mjs\n");
for (const name of ["experiment.ts", "cases.yaml", "hidden", "scripted-agents.mjs"])
  cpSync(here(name), join(cwd, "experiment", name), { recursive: true });
commitAll(cwd, "Start");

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

process.exitCode = runEspalier(cwd, ["experiment", "run", "experiment/experiment.ts", ...options]);
console.error(`\nTo see it in the web UI, under Experiments:\n  ${uiCommand(cwd)}`);
