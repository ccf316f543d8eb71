import { isInstalled } from "./installed.mjs";

const suites = "the semantic recall suites";
const install = "node test-support/embeddings/setup.mjs";
export const present = isInstalled;

export const service = { suites, install, present };
