import assert from "node:assert/strict";
import { cartId } from "./src/cartId.js";

assert.equal(cartId("ada", "phone"), "cart~ada~phone");
