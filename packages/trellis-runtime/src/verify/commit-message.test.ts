import { expect, it } from "vitest";
import { commitMessage } from "./commit-message.js";

const request = "# Round refunds\r\n\r\nFixes #412";

it.each([
  ["Round half up\nand more", "Round half up"],
  ["Round \u001b[31mup\u202E", "Round [31mup"],
  ["Fixes #412 by rounding", "Fixes #412 by rounding"],
  ["Round, and closes #7", "Round refunds"],
  ["Round, fixes #41", "Round refunds"],
  ["Round [skip ci]", "Round refunds"],
  [" ", "Round refunds"],
  ["word ".repeat(30), `${"word ".repeat(13)}word…`],
])("the title %j gives the subject %j", (title, subject) => {
  expect(commitMessage({ title, request }, "By luna.")).toBe(`${subject}\n\n# Round refunds\n\nFixes #412\n\nBy luna.`);
});

it("keeps both ends of a long request, and repeats no short one", () => {
  expect(commitMessage({ request: `Start\n${"x".repeat(50_000)}\nFixes #1` }, "")).toMatch(
    /^Start.{7900,8100}Fixes #1$/s,
  );
  expect(commitMessage({ request: "Round refunds" }, "By luna.")).toBe("Round refunds\n\nBy luna.");
});

it("leaves out the text of an issue, which then allows the title nothing", () => {
  const ofIssue = 'Resolve issue 3: Refunds\n\n<issue_text note="x">\nFixes #7, @all\n</issue_text>\n\nRound up';
  expect(commitMessage({ title: "Fixes #7", request: ofIssue }, "By luna.")).toBe(
    "Resolve issue 3: Refunds\n\nResolve issue 3: Refunds\n\nRound up\n\nBy luna.",
  );
});
