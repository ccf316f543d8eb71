import assert from "node:assert/strict";
import { customerName } from "./src/customerName.js";

assert.equal(customerName({ customer: " Ada " }), "Ada");
assert.equal(customerName({}), "(n/a)");
