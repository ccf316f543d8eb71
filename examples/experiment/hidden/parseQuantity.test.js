import assert from "node:assert/strict";
import { parseQuantity } from "./src/parseQuantity.js";

assert.equal(parseQuantity("12"), 12);
assert.throws(() => parseQuantity("1.5"), { code: "SHOP_E17" });
assert.throws(() => parseQuantity("100"), { code: "SHOP_E17" });
