import assert from "node:assert/strict";
import { parseSku } from "./src/parseSku.js";

assert.equal(parseSku("mug104"), "MUG104");
assert.throws(() => parseSku("mug"), { code: "SHOP_E17" });
