import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { plain, print } from "../display/terminal.js";
import { findConfig } from "../project/config.js";

const usualChecks: [marker: string, command: string][] = [
  ["Cargo.toml", "cargo test"],
  ["go.mod", "go test ./..."],
  ["pytest.ini", "python -m pytest"],
  ["pyproject.toml", "python -m pytest"],
];

function guessCheck(): string | undefined {
  const manifest = existsSync("package.json") ? readFileSync("package.json", "utf8") : "";
  if (/"test"\s*:\s*"/.test(manifest) && !manifest.includes("no test specified")) return "npm test";
  return usualChecks.find(([marker]) => existsSync(marker))?.[1];
}

const template = (check: string | undefined): string => `// import { claudeCode } from "@espalier/agents";

export default {
  // Commands that must pass on the result. They run sandboxed, with no network.
  checks: [${check ? JSON.stringify(check) : ""}],

  // Without agents, the roles map to the agent CLIs and API keys that you have. "espalier doctor" shows how.
  // agents: {
  //   sol: claudeCode({ model: "opus" }),
  //   fable: claudeCode({ model: "fable" }),
  //   terra: claudeCode({ model: "sonnet" }),
  //   luna: claudeCode({ model: "haiku" }),
  // },

  // Ignored files that the checks need. Agents can read them.
  // include: [".env.test"],
};
`;

export async function init(): Promise<number> {
  const existing = findConfig(process.cwd());
  if (existing) {
    print(`${plain(existing)} exists, and is left as it is.`);
    return 0;
  }
  const check = guessCheck();
  writeFileSync("espalier.config.ts", template(check), { flag: "wx" });
  print(`Wrote espalier.config.ts, ${check ? `with the check "${check}"` : "with no check: add the command that proves your project works"}.

Next
  espalier doctor
  espalier workflow run trellis --prompt "..." --max-concurrency 4`);
  return 0;
}
