import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

export default defineConfig({
  base: "./",
  // From source, the siblings shrink to the few functions that the page calls.
  resolve: { tsconfigPaths: true },
  build: {
    outDir: "../dist/page",
    emptyOutDir: true,
    assetsDir: ".",
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 1000,
    license: { fileName: "licenses.txt" },
    rolldownOptions: {
      // As an entry of this build, and not a build of its own, the worker has its libraries' licences listed.
      input: { index: here("index.html"), highlighter: here("review/highlighter.ts") },
      output: { entryFileNames: "[name].js" },
      checks: { moduleLevelDirective: false },
    },
  },
});
