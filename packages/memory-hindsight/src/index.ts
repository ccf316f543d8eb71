export type { HindsightOptions } from "./options.js";
export { hindsightFromEnv, openHindsightMemoryStore } from "./store.js";
