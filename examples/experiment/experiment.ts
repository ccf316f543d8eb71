import { commandScorer, defineExperiment } from "@espalier/evals";

export default defineExperiment({
  name: "conventions",
  trellis: { maxConcurrency: 1, limits: { maxTotalAuthorTurns: 6 } },
  arms: {
    baseline: {},
    "recall only": { memory: { bank: "shop", tags: ["experiment:recall-only"] } },
    "recall and learn": { memory: { bank: "shop", tags: ["experiment:learn"], retain: "on-complete", tools: true } },
  },
  memories: [
    'Invalid input throws an error whose code is "SHOP_E17".',
    'An amount of money is shown to a customer with two decimals and the suffix " cr".',
  ],
  cases: "cases.yaml",
  scorers: [commandScorer({ name: "hidden tests", command: "node *.test.js" })],
  // The scripted agents run outside the sandbox. Take this line out to be told whether your own are confined.
  trustAgents: true,
  repetitions: 3,
  seed: 2,
  budget: { tokens: 30_000_000 },
  maxConcurrency: 4,
});
