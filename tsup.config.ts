import { readFileSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { join } from "node:path";
import { defineConfig, type Options } from "tsup";

// Runs in each package's folder. Every subpath of its export map is built from the source file of the same name.
const { name, exports, peerDependencies = {} } = JSON.parse(readFileSync("package.json", "utf8"));

/**
 * The runtime carries the small part of Effect that its engine uses, which spares every user a large install and a slow
 * import. Only the subpath `/effect` imports the user's own copy, and it reaches the engine through promises.
 */
const carryEffect = (): Options => ({
  noExternal: [/^effect\//],
  esbuildPlugins: [
    {
      name: "the user's Effect",
      setup: (build) =>
        build.onResolve({ filter: /^effect\// }, ({ path, importer }) =>
          importer === join(process.cwd(), "src/effect.ts") ? { path, external: true } : undefined,
        ),
    },
  ],
  onSuccess: () => copyFile("../../node_modules/effect/LICENSE", "dist/effect.LICENSE"),
});

/** The agents carry the part of the protocol's SDK that a client uses, which is a small part of the whole package. */
const carryAcp = (): Options => ({
  noExternal: [/^@agentclientprotocol\/sdk/],
  onSuccess: () => copyFile("../../node_modules/@agentclientprotocol/sdk/LICENSE", "dist/acp-sdk.LICENSE"),
});

export default defineConfig({
  entry: Object.keys(exports).map((subpath) => `src/${subpath === "." ? "index" : subpath.slice(2)}.ts`),
  format: "esm",
  target: "node20",
  dts: true,
  clean: true,
  silent: true,
  ...("effect" in peerDependencies && carryEffect()),
  ...(name === "@espalier/agents" && carryAcp()),
});
