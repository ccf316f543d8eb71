import { readdirSync, readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { defineConfig, type Options } from "tsup";

// Runs in each package's folder. Every subpath of its export map is built from the source file of the same name.
const { name, exports } = JSON.parse(readFileSync("package.json", "utf8"));

/**
 * The runtime carries the small part of Effect that its engine uses, which spares every user a large install and a slow
 * import. Only the subpath `/effect` imports the user's own copy, and it reaches the engine through promises.
 */
const usersEffect: NonNullable<Options["esbuildPlugins"]>[number] = {
  name: "the user's Effect",
  setup: (build) =>
    build.onResolve({ filter: /^effect\// }, ({ path, importer }) =>
      importer === join(process.cwd(), "src/effect.ts") ? { path, external: true } : undefined,
    ),
};

/** The licences of these packages and of all that they depend on, as one text. */
function licencesOf(names: readonly string[]): string {
  const all = new Set(names);
  const texts = [];
  for (const name of all) {
    const folder = join("../../node_modules", name);
    const { dependencies = {} } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    for (const needed of Object.keys(dependencies)) all.add(needed);
    const files = readdirSync(folder).filter((file) => /^licen[cs]e/i.test(file));
    texts.push([name, ...files.map((file) => readFileSync(join(folder, file), "utf8"))].join("\n\n"));
  }
  return texts.join("\n\n");
}

/**
 * A package carries the part of these libraries that it uses. That part is small, or their types are many times their
 * code, or their many files are slow to load. Copies of OpenTelemetry's API share one global registry.
 */
const carried: Record<string, string[]> = {
  "@espalier/agents": ["@agentclientprotocol/sdk"],
  "@espalier/cli": ["@octokit/request", "lru-cache"],
  "@espalier/trellis-runtime": ["effect", "@opentelemetry/api"],
};

const carry = (names: string[]): Options => ({
  noExternal: names,
  esbuildPlugins: [usersEffect],
  onSuccess: () => writeFile("dist/carried.LICENSE", licencesOf(names)),
});

export default defineConfig({
  entry: Object.keys(exports).map((subpath) => `src/${subpath === "." ? "index" : subpath.slice(2)}.ts`),
  format: "esm",
  target: "node20",
  dts: true,
  clean: true,
  silent: true,
  ...(carried[name] && carry(carried[name])),
});
