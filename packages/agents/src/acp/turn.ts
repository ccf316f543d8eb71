import { PassThrough } from "node:stream";
import { AgentError, type AgentReply, type AgentRequest, type Usage } from "@espalier/tool-context";
import { afterAwake } from "@espalier/workspace";
import { describeShortfall } from "../budget.js";
import {
  type Ending,
  type EventReader,
  type Exit,
  FIRST_LINE,
  type Launch,
  streamEvents,
  unfinished,
} from "../cli/run.js";
import { failure, MAX_REPLY_LENGTH, TOO_LONG, verdicts } from "../failures.js";
import { isRecord } from "../json.js";
import { promptOf } from "../schema/wire.js";
import type { Session, SessionTerms } from "./client.js";
import { classifyAgentError, type Problem } from "./failures.js";
import { type Result, resultSchema, type Update, updateSchema } from "./messages.js";
import type { Meter } from "./meter.js";

export interface TurnTerms {
  launch: Omit<Launch, "stdin">;
  session: Omit<SessionTerms, "prompt">;
  meter: Meter;
  loginFix: string;
  /** Gives the progress line for an update, if it warrants one. */
  progressOf?(update: Update): string | undefined;
  /** Looks for a reason to end the call in an update, or in a line that is no message. */
  problemIn?(said: Update | string): Problem | undefined;
}

const START_TIMEOUT_MS = 120_000;
const NOT_STARTED = "it opened no session in 2 minutes. Check that its command speaks the Agent Client Protocol.";

/** One prompt to one agent, from its start to its exit. */
class Turn implements EventReader {
  readonly eventKey = "jsonrpc";
  private text = "";
  private messageId: string | undefined;
  private hasPrompt = false;
  private outcome: { result: Result } | { error: unknown } | undefined;
  private problem: Problem | undefined;

  constructor(
    private readonly session: Session,
    private readonly terms: TurnTerms,
  ) {}

  /** Resolves when the agent has answered the prompt, or the session has been closed. */
  async run(): Promise<void> {
    const cancelTimeout = afterAwake(START_TIMEOUT_MS, () => {
      if (!this.hasPrompt) this.problem ??= { verdict: verdicts.setup, detail: NOT_STARTED };
    });
    try {
      const result = resultSchema.parse(await this.session.run(() => (this.hasPrompt = true)));
      this.terms.meter.finish?.(result);
      this.outcome = { result };
    } catch (error) {
      this.outcome = { error };
    } finally {
      cancelTimeout();
    }
  }

  read(message: unknown): string[] {
    if (!isRecord(message)) return [];
    if (message.method !== "session/update") {
      if ("id" in message) this.session.receive(message);
      return [];
    }
    const update = updateSchema.safeParse(isRecord(message.params) && message.params.update).data;
    if (!update || !this.hasPrompt) return [];
    this.problem ??= this.terms.problemIn?.(update);
    this.terms.meter.read?.(update);
    this.collect(update);
    return [this.terms.progressOf?.(update) ?? []].flat();
  }

  readStray(line: string): void {
    this.problem ??= this.terms.problemIn?.(line);
  }

  /** The answer is the last message. What the model said before a tool call is commentary. */
  private collect({ sessionUpdate, content, messageId, _meta }: Update): void {
    if (sessionUpdate === "tool_call") this.text = "";
    if (sessionUpdate !== "agent_message_chunk") return;
    if (messageId !== this.messageId || _meta?.reset) this.text = "";
    this.messageId = messageId;
    if (this.text.length <= MAX_REPLY_LENGTH) this.text += content?.text ?? "";
    if (this.text.length > MAX_REPLY_LENGTH) this.problem ??= { verdict: verdicts.outputTooLarge, detail: TOO_LONG };
  }

  usage = (): Usage | undefined => this.terms.meter.usage();
  isFinished = (): boolean => this.outcome !== undefined;
  isOverBudget = (): boolean => this.terms.meter.isOverBudget();

  isHopeless(): boolean {
    // An agent that has answered is left to exit, since it may still have figures to write.
    if (!this.outcome) this.problem ??= this.terms.meter.problem?.();
    return this.problem !== undefined;
  }

  interrupt(): boolean {
    const { beforeCancel } = this.terms.meter;
    if (this.hasPrompt && beforeCancel) void beforeCancel.call(this.terms.meter).then(() => this.session.cancel());
    else this.session.cancel();
    return this.hasPrompt;
  }

  ending(exit: Exit, request: AgentRequest): Ending {
    const { outcome, text, hasPrompt } = this;
    const { meter } = this.terms;
    const problem = this.problem ?? meter.problem?.();
    if (problem) return problem;
    const stopReason = outcome && "result" in outcome ? outcome.result.stopReason : undefined;
    const isAnswered = stopReason === "end_turn" && text.trim() !== "";
    if (meter.isOverBudget() && !isAnswered) {
      return { verdict: verdicts.budgetExhausted, detail: describeShortfall(request.budget) };
    }
    if (!outcome) return unfinished(exit, { started: hasPrompt });
    const stopped = meter.stopped?.() ?? STOPS.get(stopReason);
    if (stopped) return { text, stopped };
    if ("error" in outcome) {
      if (AgentError.is(outcome.error)) return { verdict: verdicts.setup, detail: outcome.error.message };
      return meter.lastError?.() ?? classifyAgentError(outcome.error, { hasPrompt });
    }
    if (isAnswered) return { text };
    return UNANSWERED.get(stopReason) ?? { verdict: verdicts.emptyReply, detail: "it finished without an answer." };
  }
}

const STOPS = new Map<unknown, "cut_off" | "refused">([
  ["max_tokens", "cut_off"],
  ["refusal", "refused"],
]);

const UNANSWERED = new Map<unknown, Problem>([
  ["cancelled", { verdict: verdicts.crash, detail: "it cancelled its own turn." }],
  [
    "max_turn_requests",
    { verdict: { kind: "fatal", code: "max_steps" }, detail: "it stopped at its own limit on steps, or saw a loop." },
  ],
]);

/** Starts the agent, sends it the task, and gives its answer once it has exited. */
export async function takeTurn(request: AgentRequest, terms: TurnTerms): Promise<AgentReply> {
  const { connect } = await import("./client.js");
  const stdin = new PassThrough();
  const session = connect(stdin, { ...terms.session, prompt: FIRST_LINE + promptOf(request, undefined) });
  const turn = new Turn(session, terms);
  // The end of its input tells an agent to exit.
  void turn.run().then(() => stdin.end());
  try {
    const exit = await streamEvents(request, turn, { ...terms.launch, stdin });
    const [ending, known] = [turn.ending(exit, request), turn.usage()];
    const usage = known && !terms.meter.isComplete() ? { ...known, incomplete: true as const } : known;
    if (!("verdict" in ending)) return { ...ending, usage };
    throw failure(ending.verdict, {
      agent: terms.launch.agent,
      detail: ending.detail,
      loginFix: terms.loginFix,
      usage,
    });
  } finally {
    session.close();
  }
}
