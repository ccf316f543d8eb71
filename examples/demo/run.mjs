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
cpSync(here("scripted-agents.mjs"), join(cwd, "scripted-agents.mjs"));
writeFileSync(
  join(cwd, "espalier.config.mjs"),
  `import { agents } from "./scripted-agents.mjs";\n\nexport default { agents, sandbox: ${sandbox.ok} };\n`,
);
commitAll(cwd, "Split a bill");

const prompt = "Fix the bug, review it independently, and prove it works";
console.log(`The agents of this demo are scripted: no model is called, and nothing is spent.
The edits, git, checks and journal are real. The repository, whose test fails, is ${cwd}
${sandbox.ok ? "" : `Its check runs with sandbox: false. ${sandbox.problem}\n`}
$ espalier workflow run trellis --prompt "${prompt}" --check "npm test" --max-concurrency 4
`);
const args = ["workflow", "run", "trellis", "--prompt", prompt, "--check", "npm test", "--max-concurrency", "4"];
process.exitCode = runEspalier(cwd, args);
console.log('\nIn this clone, type "npx espalier" for "espalier".');
console.log(`To open this run in the web UI:
  ${uiCommand(cwd)}`);
