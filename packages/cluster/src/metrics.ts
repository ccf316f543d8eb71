import { metrics } from "@opentelemetry/api";
import type { AssignmentResult } from "./assignment.js";

export interface Readings {
  slots: number;
  active(): number;
  /** Across all workers. Undefined when that cannot be told. */
  queued(): Promise<number | undefined>;
}

export interface Recorder {
  taken(delivery: number): void;
  /** Without a result, the delivery was lost. */
  ended(result: AssignmentResult | undefined, seconds: number): void;
}

/** A worker's instruments, on OpenTelemetry's global meter provider. */
export function recordMetrics({ slots, active, queued }: Readings): Recorder {
  const meter = metrics.getMeter("@espalier/cluster");
  const gauge = (name: string, description: string, read: () => number | Promise<number | undefined>): void =>
    meter.createObservableGauge(name, { description }).addCallback(async (result) => {
      const value = await read();
      if (value !== undefined) result.observe(value);
    });
  gauge("espalier.worker.slots", "Runs that this worker can hold", () => slots);
  gauge("espalier.worker.active", "Runs that this worker holds", active);
  gauge("espalier.queue.waiting", "Runs that wait for any worker", queued);
  const taken = meter.createCounter("espalier.worker.taken", { description: "Runs that this worker has taken" });
  const tokens = meter.createCounter("espalier.worker.tokens", { description: "Tokens that its runs have used" });
  const usd = meter.createCounter("espalier.worker.usd", { description: "What its runs have cost" });
  const duration = meter.createHistogram("espalier.worker.duration", {
    description: "How long it held each run",
    unit: "s",
    advice: { explicitBucketBoundaries: [1, 10, 60, 300, 900, 1800, 3600, 14_400] },
  });
  return {
    taken: (delivery) => taken.add(1, { takeover: delivery > 1 }),
    ended(result, seconds) {
      duration.record(seconds, { status: result?.status ?? "lost" });
      tokens.add(result?.spent?.tokens ?? 0);
      usd.add(result?.spent?.usd ?? 0);
    },
  };
}
