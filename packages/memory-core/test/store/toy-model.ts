import { MockEmbeddingModelV3 } from "ai/test";

export const texts = { dog: "The puppy sleeps.", car: "The sedan stalls." };
export const concepts = [/puppy|hound/, /sedan|automobile/];

/** It puts unrelated texts at a cosine of 0.8 or more, as some real models do. */
export function toyModel({ modelId = "toy", axes = concepts, before = (_values) => {} } = {}) {
  return new MockEmbeddingModelV3({
    modelId,
    maxEmbeddingsPerCall: 4,
    doEmbed: async ({ values }) => {
      await before(values);
      return { embeddings: values.map((text) => [2, ...axes.map((axis) => Number(axis.test(text)))]), warnings: [] };
    },
  });
}
