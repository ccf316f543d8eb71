import assert from "node:assert/strict";
import { formatTotal } from "./src/formatTotal.js";

const items = [
  { cents: 250, quantity: 2 },
  { cents: 199, quantity: 1 },
];
assert.equal(formatTotal(items), "6.99 cr");
assert.equal(formatTotal([]), "0.00 cr");
