import assert from "node:assert/strict";
import { shelfId } from "./src/shelfId.js";

assert.equal(shelfId("b", 3), "shelf~b~3");
