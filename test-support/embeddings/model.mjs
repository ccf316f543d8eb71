import { fileURLToPath } from "node:url";

const modelId = "Xenova/all-MiniLM-L6-v2";

/** MiniLM on the CPU, in the shape of an AI SDK embedding model. Only `download` lets it use the network. */
export async function loadMiniLm({ download = false } = {}) {
  const { env, pipeline } = await import("@huggingface/transformers");
  env.cacheDir = fileURLToPath(new URL("node_modules/.models", import.meta.url));
  env.allowRemoteModels = download;
  const extract = await pipeline("feature-extraction", modelId, {
    dtype: "fp32",
    session_options: { intraOpNumThreads: 1 },
  });
  return {
    specificationVersion: "v3",
    provider: "transformers.js",
    modelId,
    maxEmbeddingsPerCall: 16,
    supportsParallelCalls: false,
    async doEmbed({ values }) {
      return { embeddings: (await extract(values, { pooling: "mean" })).tolist(), warnings: [] };
    },
  };
}
