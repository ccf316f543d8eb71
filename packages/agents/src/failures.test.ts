import { expect, it } from "vitest";
import { failure, verdicts } from "./failures.js";

it("keeps no part of a word where it shortens a detail, since the word may be a secret", () => {
  const { message } = failure(verdicts.crash, { agent: "a", detail: `${"q7Zp4mXv9TbK2wRd8Hs3Yc ".repeat(5000)}end` });
  expect(new Set(message.split(" "))).toEqual(new Set(["a:", "…", "q7Zp4mXv9TbK2wRd8Hs3Yc", "end"]));
});
