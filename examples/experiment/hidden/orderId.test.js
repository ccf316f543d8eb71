import assert from "node:assert/strict";
import { orderId } from "./src/orderId.js";

assert.equal(orderId(2026, 7), "order~2026~7");
