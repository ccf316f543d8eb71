import { awkwardCases } from "./awkward-cases.js";
import { describeWith } from "./harness.js";

describeWith("sandbox")("anthropic", () => awkwardCases("anthropic"));
describeWith("sandbox")("openaiCompatible", () => awkwardCases("openaiCompatible"));
describeWith("sandbox")("openaiCompatible on the Responses API", () =>
  awkwardCases("openaiCompatible", { api: "responses" }),
);
