import assert from "node:assert/strict";
import { receiptLine } from "./src/receiptLine.js";

assert.equal(receiptLine("Mug", 800), "Mug: 8.00 cr");
