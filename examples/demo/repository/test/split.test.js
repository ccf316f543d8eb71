import assert from "node:assert/strict";
import { test } from "node:test";
import { split } from "../src/split.js";

test("an even bill gives equal shares", () => {
  assert.deepEqual(split(900, 3), [300, 300, 300]);
});

test("nobody pays more than a cent above another", () => {
  const shares = split(1003, 4);
  assert.ok(Math.max(...shares) - Math.min(...shares) <= 1);
});
