import type { AgentRequest, Usage } from "@espalier/tool-context";
import { type Problem, verdictForWords } from "../acp/failures.js";
import { Tally } from "../acp/meter.js";
import type { PresetMeter } from "../acp/preset.js";
import { verdicts } from "../failures.js";
import { classifyModelError } from "../http/failures.js";
import type { Price } from "../price.js";
import { reportProgress } from "../request.js";
import { TASK_ENDED, type ToolResult } from "../tools/task-tools.js";
import type { Report } from "./plugin.js";

/** OpenCode waits for as long as a provider asks. Past this, the runtime does the waiting. */
const LONGEST_WAIT_MS = 60_000;
const NO_PLUGIN = "it did not load Espalier's plugin, so no budget can be kept. If it is out of date, update it.";

/** Counts what the plugin reports, and decides whether each request may be sent. */
export class OpenCodeMeter implements PresetMeter {
  private readonly tally: Tally;
  private model: string | undefined;
  /** Whether the newest request is neither answered nor turned down, and whether an earlier one stayed so. */
  private isOpen = false;
  private hasLostOne = false;
  private overBudget = false;
  private reason: string | undefined;
  private error: Problem | undefined;
  private fault: Problem | undefined;
  /** OpenCode counts a request only once its tools have run. This resolves then. */
  private counted: { promise: Promise<void>; resolve(): void } | undefined;

  constructor(private readonly terms: { request: AgentRequest; priceOf(model: string): Price | undefined }) {
    this.tally = new Tally(terms.request.budget);
  }

  /** True if the report asks for a request that may be sent. */
  take(report: Report, now: number): boolean {
    if (report.type === "request") return this.admit(report.model);
    if (report.type !== "retry") this.isOpen = false;
    if (report.type === "refusal") this.error = classifyModelError(report, now);
    if (report.type === "retry") this.retry(report.message, report.next - now);
    if (report.type !== "step") return false;
    const { input, output, reasoning, cache } = report.tokens;
    const counts = { input: input + cache.write, read: cache.read, written: cache.write, output: output + reasoning };
    const model = this.model ?? "";
    this.tally.add(counts, { model, price: this.terms.priceOf(model) });
    this.reason = report.reason;
    this.error = undefined;
    this.counted?.resolve();
    this.counted = undefined;
    return false;
  }

  private admit(model: string): boolean {
    this.overBudget ||= !this.tally.canGoOn();
    if (this.overBudget || this.fault || this.terms.request.signal.aborted) return false;
    this.hasLostOne ||= this.isOpen;
    this.isOpen = true;
    [this.model, this.error, this.reason] = [model, undefined, undefined];
    return true;
  }

  /** OpenCode retries even a used-up quota, and says nothing meanwhile. */
  private retry(message: string, wait: number): void {
    this.error ??= { verdict: verdictForWords(message) ?? verdicts.network, detail: message };
    if (this.error.verdict.kind !== "transient" || wait > LONGEST_WAIT_MS) this.fault ??= this.error;
    else reportProgress(this.terms.request, `retrying: ${this.error.verdict.code}`);
  }

  async aroundTool(run: () => Promise<ToolResult>): Promise<ToolResult> {
    if (this.model === undefined) {
      this.fault ??= { verdict: verdicts.setup, detail: NO_PLUGIN };
      return TASK_ENDED;
    }
    let resolve = (): void => {};
    this.counted ??= { promise: new Promise((done) => (resolve = done)), resolve };
    return run();
  }

  beforeCancel = async (): Promise<void> => this.counted?.promise;
  usage = (): Usage | undefined => this.tally.total();
  isComplete = (): boolean => !this.isOpen && !this.hasLostOne;
  isOverBudget = (): boolean => this.overBudget;
  problem = (): Problem | undefined => this.fault ?? (this.overBudget ? this.tally.problem() : undefined);
  lastError = (): Problem | undefined => this.error;

  stopped(): "cut_off" | "refused" | undefined {
    if (this.reason === "length") return "cut_off";
    return this.reason === "content-filter" || this.error?.verdict.code === "refused" ? "refused" : undefined;
  }
}
