export { type Actions, type MemoryAccess, Refusal, type UiOptions } from "./options.js";
export type { ForkRequest, LaunchRequest, ResumeRequest } from "./requests.js";
export { startUi, type UiServer } from "./server.js";
