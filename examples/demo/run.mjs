import { cpSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { probeSandbox } from "@espalier/workspace";
import { commitAll, runEspalier, uiCommand } from "../scratch.mjs";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

const cwd = mkdtempSync(join(tmpdir(), "espalier-demo-"));
const sandbox = await probeSandbox();
cpSync(here("repository"), cwd, { recursive: true });
const agents = JSON.stringify(new URL("scripted-agents.mjs", import.meta.url));
writeFileSync(
  join(cwd, "espalier.config.mjs"),
  `import { agents } from ${agents};\n\nexport default { agents, sandbox: ${sandbox.ok} };\n`,
);
commitAll(cwd, "Split a bill");

const prompt = "Splitting 1000 cents among 3 people loses a cent";
console.log(`The agents of this demo are scripted: no model is called, and nothing is spent.
The edits, git, checks and journal are real. The repository is ${cwd}
Its tests pass although it has a bug. The worker's first try will break one of them, and be sent back.
${sandbox.ok ? "" : `Its check runs with sandbox: false. ${sandbox.problem}\n`}
$ espalier run "${prompt}"
`);
process.exitCode = runEspalier(cwd, ["run", prompt]);
console.log('\nIn this clone, type "npx espalier" for "espalier".');
console.log(`To open this run in the web UI:
  ${uiCommand(cwd)}`);
