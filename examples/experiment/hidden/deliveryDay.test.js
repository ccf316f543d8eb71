import assert from "node:assert/strict";
import { deliveryDay } from "./src/deliveryDay.js";

assert.equal(deliveryDay({ deliveredAt: "2026-03-04T10:00:00Z" }), "2026-03-04");
assert.equal(deliveryDay({}), "(n/a)");
