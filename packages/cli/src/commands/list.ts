import { runProcess } from "@espalier/workspace";
import { z } from "zod";
import { table } from "../display/format.js";
import { oneLine, print, printJson } from "../display/terminal.js";
import { trellisDescription, trellisInput } from "../project/trellis-workflow.js";

/** Found by their text, since listing must run none of the project's code. */
async function workflowFiles(): Promise<string[]> {
  const search = ["grep", "--no-index", "--exclude-standard", "-lzE", "export default defineWorkflow"];
  const where = ["*.tsx", "*.ts", "*.jsx", "*.js", "*.mts", "*.mjs", ":!*node_modules/*"];
  const { stdout } = await runProcess({
    command: "git",
    args: [...search, "--", ...where],
    cwd: process.cwd(),
    keepBytes: 2 ** 24,
  });
  return stdout.split("\0").filter(Boolean);
}

function inputRow([name, field]: [string, z.core.JSONSchema._JSONSchema]): string[] {
  const { type, minimum, maximum, enum: choices, default: fallback } = field as z.core.JSONSchema.JSONSchema;
  const range = choices?.join(" | ") ?? (type === "integer" ? `${minimum} to ${maximum}` : String(type));
  return [name, `${range}${fallback === undefined ? "" : ` (default ${JSON.stringify(fallback)})`}`];
}

export async function list({ json }: { json?: boolean }): Promise<number> {
  const input = z.toJSONSchema(trellisInput, { io: "input" });
  const files = await workflowFiles();
  if (json)
    printJson([{ name: "trellis", description: trellisDescription, input }, ...files.map((name) => ({ name }))]);
  else {
    const inputs = table(Object.entries(input.properties ?? {}).map(inputRow)).map((line) => `  ${line}`);
    print([`trellis: ${trellisDescription}`, ...inputs, ...files.map((file) => oneLine(file, 1000))].join("\n"));
  }
  return 0;
}
