import { describe } from "vitest";
import { services } from "./service-list.js";

export { agentCliBin } from "./service-list.js";

/** `describe` for a suite that needs a service. Without it the suite is skipped, which CI refuses at start-up. */
export const describeWith = (service) => describe.skipIf(!services[service].present());
