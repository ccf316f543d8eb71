import assert from "node:assert/strict";
import { parsePercent } from "./src/parsePercent.js";

assert.equal(parsePercent("50%"), 0.5);
assert.throws(() => parsePercent("half"), { code: "SHOP_E17" });
assert.throws(() => parsePercent("101%"), { code: "SHOP_E17" });
