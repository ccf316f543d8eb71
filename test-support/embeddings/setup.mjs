// Installs the libraries, and downloads the model from huggingface.co. Does nothing when both are there.

import { execFileSync } from "node:child_process";
import { isInstalled, markInstalled } from "./installed.mjs";
import { loadMiniLm } from "./model.mjs";

if (!isInstalled()) {
  execFileSync("npm", ["ci", "--no-audit", "--no-fund"], { cwd: new URL(".", import.meta.url), stdio: "inherit" });
  const model = await loadMiniLm({ download: true });
  await model.doEmbed({ values: ["The model runs."] });
  markInstalled();
}
console.log("The embedding model is ready.");
