import { clip, type Depth } from "../ranking/query.js";
import { similarityTo, unitVector, unrelatedTexts } from "../ranking/similarity.js";
import { orAbort, pauser } from "./pacing.js";
import { scopeTagsOf } from "./rows.js";
import type { Storage } from "./storage.js";

/** A query, as one model understands it. */
export interface Meaning {
  /** Only vectors stored under this name can be compared. */
  model: string;
  vector: Float32Array;
  similarity(cosine: number): number;
}

/** The part of an AI SDK embedding model that is used. */
export interface EmbeddingModel {
  readonly provider: string;
  readonly modelId: string;
  readonly maxEmbeddingsPerCall?: PromiseLike<number | undefined> | number | undefined;
  doEmbed(options: { values: string[]; abortSignal?: AbortSignal }): PromiseLike<{ embeddings: number[][] }>;
}

/** What the model may add to a recall, and what it gets for each batch of a write. */
const [recallMs, batchMs] = [2_000, 10_000];
const [batchSize, catchUpSize] = [32, 8];
const maxInputLength = 4_000;

/** Runs `work` with a signal that aborts after `ms`, or when `outer` does. */
async function within<Result>(
  ms: number,
  outer: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<Result>,
) {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(new Error(`no answer within ${ms} ms`)), ms);
  const signal = outer ? AbortSignal.any([outer, limit.signal]) : limit.signal;
  try {
    return await orAbort(work(signal), signal);
  } finally {
    clearTimeout(timer);
  }
}

/** Everything that calls the embedding model. A failure is reported and never thrown, and no transaction waits on it. */
export class Semantics {
  private unrelated: Float32Array[] | undefined;
  /** The memories that the model refused while it was answering queries. This handle does not offer them again. */
  private readonly refused = new Set<number>();

  constructor(
    private readonly storage: Storage,
    private readonly model: EmbeddingModel,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Embeds new memories. Those that it misses are left to `understand`. */
  async index(keys: readonly number[], signal?: AbortSignal): Promise<void> {
    const pause = pauser(signal);
    try {
      for (let from = 0; from < keys.length; from += batchSize) {
        await within(batchMs, signal, (limit) => this.embedMemories(keys.slice(from, from + batchSize), limit));
        await pause();
      }
    } catch (error) {
      signal?.throwIfAborted();
      this.onError(error);
    }
  }

  /** Embeds a query. With the time that is left, it embeds the reader's memories that have no vector from this model. */
  async understand(
    { query, depth, bank, tags }: { query: string; depth: Depth; bank: string; tags: readonly string[] },
    signal?: AbortSignal,
  ): Promise<Meaning | undefined> {
    const scopes = await this.storage.read((reader) => reader.scopes(bank, scopeTagsOf(tags)), signal);
    if (scopes.length === 0 || !/[\p{L}\p{N}]/u.test(query)) return undefined;
    // No batch starts in the second half of the time, so a healthy model is not cut off.
    const until = performance.now() + recallMs / 2;
    let meaning: Meaning | undefined;
    try {
      await within(recallMs, signal, async (limit) => {
        this.unrelated ??= await this.embed(unrelatedTexts, limit);
        const [vector = new Float32Array()] = await this.embed([query], limit);
        const model = this.nameFor(vector);
        meaning = { model, vector, similarity: similarityTo(vector, this.unrelated) };
        const missing = await this.storage.read(
          (reader) => reader.keysWithoutVector({ model, scopes, limit: depth.vectors }),
          limit,
        );
        await this.catchUp(missing, { until, signal: limit });
      });
    } catch (error) {
      signal?.throwIfAborted();
      this.onError(error);
    }
    return meaning;
  }

  /** A batch that fails is tried one by one, so that one bad text does not hold back the rest. */
  private async catchUp(keys: readonly number[], options: { until: number; signal: AbortSignal }): Promise<void> {
    const pause = pauser(options.signal);
    const waiting = keys.filter((key) => !this.refused.has(key));
    while (waiting.length > 0 && performance.now() < options.until) {
      const batch = waiting.splice(0, catchUpSize);
      try {
        await this.embedMemories(batch, options.signal);
      } catch (error) {
        options.signal.throwIfAborted();
        if (batch.length > 1) for (const key of batch) await this.catchUp([key], options);
        else {
          this.refused.add(batch[0] as number);
          this.onError(error);
        }
      }
      await pause();
    }
  }

  /** One model can be set to give vectors of several sizes. */
  private nameFor(vector: Float32Array): string {
    return JSON.stringify([this.model.provider, this.model.modelId, vector.length]);
  }

  private async embedMemories(keys: readonly number[], signal: AbortSignal): Promise<void> {
    const memories = await this.storage.read(async (reader) => [...(await reader.memories(keys))], signal);
    const vectors = await this.embed(
      memories.map(({ text }) => JSON.parse(text)),
      signal,
    );
    const rows = memories.map(({ key }, index) => {
      const vector = vectors[index] as Float32Array;
      return { key, model: this.nameFor(vector), vector };
    });
    await this.storage.write((writer) => writer.saveVectors(rows), signal);
  }

  private async embed(texts: readonly string[], abortSignal: AbortSignal): Promise<Float32Array[]> {
    const size = Math.min(batchSize, (await this.model.maxEmbeddingsPerCall) || batchSize);
    const vectors: Float32Array[] = [];
    for (let from = 0; from < texts.length; from += size) {
      abortSignal.throwIfAborted();
      const values = texts.slice(from, from + size).map((text) => clip(text, maxInputLength).replace(/\p{Cs}/gu, " "));
      const { embeddings } = await this.model.doEmbed({ values, abortSignal });
      if (embeddings.length !== values.length || !embeddings.every((row) => row.length && row.every(Number.isFinite))) {
        throw new Error("it did not give one vector of numbers for each text");
      }
      vectors.push(...embeddings.map(unitVector));
    }
    return vectors;
  }
}
