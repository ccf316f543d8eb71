import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "tsup";
import { afterAll, beforeAll, expect, it } from "vitest";
import { targets } from "./targets.js";

const cases = Number(process.env.FUZZ_CASES ?? 40);
const firstSeed = process.env.FUZZ_SEED ?? "0";
const timeout = 60_000 + cases * 500;

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "fuzz-"));
const child = join(folder, "child.mjs");

const fromSource = {
  name: "source",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^@espalier\// }, ({ path }) => {
      const [, name, entry = "index"] = path.split("/");
      return { path: here(`../../packages/${name}/src/${entry}.ts`) };
    }),
};

beforeAll(() =>
  build({
    entry: [here("child.ts")],
    outDir: folder,
    outExtension: () => ({ js: ".mjs" }),
    format: "esm",
    target: "node20",
    noExternal: [/^(?!node:)/],
    esbuildPlugins: [fromSource],
    esbuildOptions: (options) => Object.assign(options, { mainFields: ["module", "main"] }),
    config: false,
    silent: true,
  }),
);
afterAll(() => rmSync(folder, { recursive: true }));

it.each(Object.keys(targets))("%s holds under hostile input, in 256 MB", { timeout: 2 * timeout }, (name) => {
  const args = ["--max-old-space-size=256", child, name, firstSeed, String(cases)];
  const { status, error, stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8", timeout });
  const seeds = stdout.trim().split("\n");
  expect(status, `FUZZ_SEED=${seeds.at(-1)}: ${error ?? stderr.slice(0, 3000)}`).toBe(0);
  expect(seeds).toHaveLength(cases);
});
