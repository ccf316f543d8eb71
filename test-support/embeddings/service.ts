import { isInstalled } from "./installed.mjs";

export const suites = "the semantic recall suites";
export const install = "node test-support/embeddings/setup.mjs";
export const present = isInstalled;

export const service = { suites, install, present };
