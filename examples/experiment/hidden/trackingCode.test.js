import assert from "node:assert/strict";
import { trackingCode } from "./src/trackingCode.js";

assert.equal(trackingCode({ tracking: "zx81" }), "ZX81");
assert.equal(trackingCode({}), "(n/a)");
