/** Texts on unrelated subjects. How close a model puts a query to them is how close it puts a query to anything. */
export const unrelatedTexts: readonly string[] = [
  "The tide leaves shells and seaweed along the beach.",
  "Simmer the onions in butter until they turn golden.",
  "The senate postponed its vote on the treaty.",
  "She tuned the cello before the second movement.",
  "A late penalty decided the match.",
  "The mortgage rate is fixed for five years.",
  "Comets grow tails as they near the sun.",
  "Tighten the bolt and replace the engine cover.",
];

/** At length 1, unless it is all zeros. */
export function unitVector(values: readonly number[]): Float32Array {
  const length = Math.sqrt(values.reduce((sum, value) => sum + value * value, 0)) || 1;
  return Float32Array.from(values, (value) => value / length);
}

export function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let index = 0; index < a.length; index++) sum += (a[index] as number) * (b[index] as number);
  return sum;
}

/**
 * Turns a cosine with a query into a similarity, from 0 to 1. Some models put unrelated texts at a cosine of 0 and
 * others at 0.7, so the scale starts at the query's mean cosine with the `unrelated` vectors.
 */
export function similarityTo(query: Float32Array, unrelated: readonly Float32Array[]): (cosine: number) => number {
  const floor = unrelated.reduce((sum, vector) => sum + dot(query, vector), 0) / unrelated.length;
  if (floor > 0.999) return () => 0;
  return (cosine) => Math.max(0, (cosine - floor) / (1 - floor));
}
