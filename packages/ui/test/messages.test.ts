import { commandFor } from "@espalier/trellis-runtime/projection";
import { expect, it } from "vitest";
import { z } from "zod";
import { forPage } from "../page/model/wording.js";
import { answerRequest, checked, decisionRequest, forkRequest, resumeRequest } from "../src/requests.js";

const long = "a".repeat(20_001);
const tooLong = "has 20,001 characters, and must have at most 20,000. Shorten it.";
const input = z.strictObject({
  who: z.string(),
  size: z.enum(["small", "large"]).optional(),
  times: z.number().positive().optional(),
  code: z.string().length(3, "use the airport's three letters").optional(),
});

it.each([
  [answerRequest, { question: "q1", answer: " \n" }, "The answer is empty. Fill it in."],
  [answerRequest, { question: "q1", answer: long }, `The answer ${tooLong}`],
  [
    answerRequest,
    { question: "q1", answer: "a\0" },
    "The answer cannot be used: it holds a null character. Take that out.",
  ],
  [decisionRequest, { approval: "a1", approved: false, reason: long }, `The reason ${tooLong}`],
  [forkRequest, { at: "fix", note: long }, `The note ${tooLong}`],
  [resumeRequest, { budget: { usd: 0 } }, "The budget in US dollars must be at least 0.0001."],
  [resumeRequest, { budget: { tokens: 1.5 } }, "The budget in tokens must be a whole number."],
  [
    resumeRequest,
    { budget: { usd: null, minutes: 1e7 } },
    "The budget in US dollars must be a number.\nThe budget in minutes must be at most 1,000,000.",
  ],
  [input, {}, 'The field "who" is missing. Fill it in.'],
  [input, { who: "a", size: "big" }, 'The field "size" must be one of these: small, large.'],
  [input, { who: "a", times: 0 }, 'The field "times" must be more than 0.'],
  [input, { who: "a", code: "Oslo" }, `The field "code" cannot be used: use the airport's three letters`],
  [input, { who: "a", whom: "b" }, 'The input has no place for "whom". Leave that out.'],
])("names the field and the fix in plain words (%#)", (schema, value, message) => {
  expect(() => checked(schema, value)).toThrow(expect.objectContaining({ message, status: 400 }));
});

it.each([
  [{ type: "answer", question: "q1", budget: { usd: 2 } }, "the form with its question"],
  [{ type: "approve", approval: "a1" }, "Approve"],
  [{ type: "resume", acceptChanges: true }, "Resume"],
  [{ type: "fork", at: { id: "fix", iteration: 1 }, takesNote: true }, "Fork"],
  [{ type: "recheck", allowFailing: true }, "Recheck"],
  [{ type: "revise" }, "Revise"],
  [{ type: "new_run", workflow: "solve" }, "a new run"],
  [{ type: "new_run", workflow: "trellis" }, "a new run"],
])("names the page's control in place of a command (%#)", (action, control) => {
  expect(forPage(`No.\n  To go on: ${commandFor("one", action)}`)).toBe(`No.\nTo go on, use ${control}.`);
});

it("says to name an agent in the config", () => {
  expect(forPage("name it, as in --agent ollama:MODEL, or in espalier.config.ts")).toBe(
    "name it in espalier.config.ts",
  );
});
