import { defineConfig } from "vite";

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
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
