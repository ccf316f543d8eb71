import assert from "node:assert/strict";
import { formatPrice } from "./src/formatPrice.js";

assert.equal(formatPrice(1250), "12.50 cr");
assert.equal(formatPrice(5), "0.05 cr");
