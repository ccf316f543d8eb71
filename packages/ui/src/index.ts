export type { LaunchRequest, SolveRequest } from "./launcher.js";
export { type Actions, type MemoryAccess, type ProjectSettings, Refusal, type UiOptions } from "./options.js";
export type { ForkRequest, ResumeRequest } from "./requests.js";
export type { DeliveryActions } from "./routes/delivery.js";
export type { LaunchActions } from "./routes/launching.js";
export type { SteeringActions } from "./routes/steering.js";
export { startUi, type UiServer } from "./server.js";
