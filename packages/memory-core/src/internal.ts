// What the other Espalier packages need of this one. Nothing here is promised to stay as it is.

export { recordId } from "./learning/learner.js";
export { PostgresAddress, tlsFix } from "./postgres/address.js";
export type { Connection } from "./postgres/tls.js";
export { inIsoSpelling } from "./time.js";
