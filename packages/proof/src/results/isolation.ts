import type { Runner } from "../types.js";

/** Whether the runner loads each test file apart from the others, so that one file cannot affect another's tests. */
export const isolatesFiles = (runner: Runner): boolean => runner === "node" || runner === "vitest" || runner === "jest";
