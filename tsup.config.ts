import { readFileSync } from "node:fs";
import { defineConfig } from "tsup";

// Runs in each package's folder. Every subpath of its export map is built from the source file of the same name.
const { exports } = JSON.parse(readFileSync("package.json", "utf8"));

export default defineConfig({
  entry: Object.keys(exports).map((subpath) => `src/${subpath === "." ? "index" : subpath.slice(2)}.ts`),
  format: "esm",
  target: "node20",
  dts: true,
  clean: true,
  silent: true,
});
