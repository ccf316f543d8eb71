import type { Usage } from "@espalier/tool-context";
import * as Effect from "effect/Effect";
import { hashOf } from "../../hash.js";
import {
  amountOf,
  type CallEnd,
  callEndOf,
  chargeFor,
  type Measure,
  measures,
  type Totals,
  totalsOf,
} from "../../journal/charge.js";
import {
  type Amount,
  type Budget,
  keyOf,
  type RunEvent,
  type StoredEvent,
  type TaskDescriptor,
  type TaskKey,
  workBefore,
} from "../../journal/events.js";
import type { Clock } from "../clock.js";
import { decideGrant, holdBack, type Pool } from "./grant.js";

type Payer = Pick<TaskDescriptor, "iteration" | "meta">;

/** Picks out the calls for which a part of every limit is held back. */
export type Reserve = (meta: Payer["meta"]) => boolean;

/** The budget of the run, or of one step in it. */
interface Account {
  limit: Budget;
  spent: Totals;
  /** The run's active time when the account's first task started. */
  openedAt?: number;
  /** In the order in which their calls come. A call may also use the reserves before its own. */
  reserves: readonly Reserve[];
  /** Its calls that replied. A resume needs them to size the reserves, which it learns of only later. */
  replied: { meta: Payer["meta"]; charge: Totals }[];
  /** The most that a call with a reserve has cost. */
  largestReserved: Totals;
}

interface OpenCall {
  accounts: Account[];
  meta: Payer["meta"];
  reserved?: Amount;
  usage?: Usage;
}

const nothing: Totals = totalsOf(() => 0);
const larger = (one: Totals, other: Totals): Totals => totalsOf((measure) => Math.max(one[measure], other[measure]));
const newAccount = (): Account => ({ limit: {}, spent: nothing, reserves: [], replied: [], largestReserved: nothing });
const hasReserve = ({ reserves }: Account, meta: Payer["meta"]): boolean => reserves.some((picks) => picks(meta));

/** What has been spent and set aside. It is a fold of the journal's events, so a resume finds it as it was. */
export class Ledger {
  private readonly run = newAccount();
  private readonly steps = new Map<string, Account>();
  /** The accounts of the steps that are under way. */
  private readonly active = new Set<Account>();
  private readonly calls = new Map<string, OpenCall>();
  private largest: Totals | undefined;
  private waiting: (() => void)[] = [];
  private earlierMs = 0;
  private since: number | undefined;

  constructor(
    events: readonly StoredEvent[],
    private readonly clock: Pick<Clock, "now">,
  ) {
    for (const [index, event] of events.entries()) {
      this.earlierMs += workBefore(event, (events[index - 1] ?? event).at);
      this.apply(event);
    }
    this.since = clock.now();
  }

  apply(event: RunEvent): void {
    if (event.type === "run.started" || event.type === "run.resumed") {
      this.run.limit = event.budget ?? this.run.limit;
      this.run.openedAt = 0;
      for (const key of this.calls.keys()) this.settle(key, "cut_short");
    } else if (event.type === "task.started") {
      const accounts = this.accountsOf(event);
      for (const account of accounts) account.openedAt ??= this.activeMs();
      if (event.kind === "agent")
        this.calls.set(keyOf(event), { accounts, meta: event.meta, reserved: event.reserved, usage: event.usage });
    } else if (event.type === "task.usage" || event.type === "task.stopped" || event.type === "task.finished") {
      const call = this.calls.get(keyOf(event));
      if (call) call.usage = event.usage ?? call.usage;
      if (event.type !== "task.usage") this.settle(keyOf(event), endingOf(event));
    }
  }

  /** Runs a step under a limit of its own, and meanwhile holds a part of every limit back for each of its reserves. */
  within<Value, Failure>(
    key: TaskKey,
    { limit = {}, reserves }: { limit?: Budget; reserves: readonly Reserve[] },
    step: Effect.Effect<Value, Failure>,
  ): Effect.Effect<Value, Failure> {
    return Effect.suspend(() => {
      const account = Object.assign(this.stepAccount(keyOf(key)), { limit, reserves });
      const charges = account.replied.filter(({ meta }) => hasReserve(account, meta)).map(({ charge }) => charge);
      account.largestReserved = charges.reduce(larger, nothing);
      this.active.add(account);
      return Effect.ensuring(
        step,
        Effect.sync(() => this.active.delete(account)),
      );
    });
  }

  /** What counts against the run's budget so far. */
  get charged(): Totals {
    return this.run.spent;
  }

  /** The measures that a call must report. */
  measuresFor(payer: Payer): Measure[] {
    return measures.filter((measure) =>
      this.accountsOf(payer).some(({ limit }) => limit[measure] !== undefined && !limit.lenient),
    );
  }

  /** Changes when a limit that the task is under does. */
  stamp(payer: Payer): string {
    return hashOf(
      this.accountsOf(payer).map(({ limit }) => [limit.tokens, limit.usd, limit.timeMs]),
      12,
    );
  }

  /** A grant is set aside by the `task.started` that carries it, which must be recorded before anything is awaited. */
  grant(payer: Payer, request: { width: number; capHit?: Amount }): Amount | undefined | "wait" | "exhausted" {
    const pools = this.accountsOf(payer).flatMap((account) =>
      measures.flatMap((measure) => this.pool(account, measure, payer)),
    );
    return pools.length === 0 ? undefined : decideGrant({ ...request, pools, largest: this.largest });
  }

  /** Resolves when the next call ends. */
  settled(): Promise<void> {
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  /** Undefined without a time budget. Each reserve that the task may not use keeps a tenth of the time from it. */
  timeLeft(payer: Payer): number | undefined {
    const now = this.activeMs();
    const left = this.accountsOf(payer).flatMap((account) => {
      const {
        limit: { timeMs },
        openedAt = now,
      } = account;
      if (!timeMs) return [];
      const closed = Math.max(0, ...this.holdersIn(account).map((holder) => this.closedReserves(holder, payer)));
      return timeMs * (1 - closed / 10) - (now - openedAt);
    });
    return left.length > 0 ? Math.min(...left) : undefined;
  }

  private holdersIn(account: Account): Account[] {
    return account === this.run ? [...this.active] : [account];
  }

  /** How many of an account's reserves the payer may not use. */
  private closedReserves(holder: Account, payer: Payer): number {
    const own = this.accountsOf(payer).includes(holder)
      ? holder.reserves.findLastIndex((picks) => picks(payer.meta))
      : -1;
    return holder.reserves.length - 1 - own;
  }

  private activeMs(): number {
    return this.earlierMs + (this.since === undefined ? 0 : this.clock.now() - this.since);
  }

  private stepAccount(key: string): Account {
    const account = this.steps.get(key) ?? newAccount();
    this.steps.set(key, account);
    return account;
  }

  private accountsOf({ iteration, meta: { trellis } }: Payer): Account[] {
    return trellis ? [this.run, this.stepAccount(keyOf({ id: trellis.id, iteration }))] : [this.run];
  }

  private pool(account: Account, measure: Measure, payer: Payer): Pool[] {
    const { [measure]: limit, lenient } = account.limit;
    if (limit === undefined) return [];
    const held = this.holdersIn(account).reduce(
      (sum, holder) =>
        sum +
        this.closedReserves(holder, payer) *
          holdBack({ limit, largest: holder.largestReserved[measure], reserves: holder.reserves.length }),
      0,
    );
    const running = [...this.calls.values()].filter((call) => call.accounts.includes(account));
    const reserved = running.reduce((sum, call) => sum + (call.reserved?.[measure] ?? 0), 0);
    return [{ measure, limit, free: limit - account.spent[measure] - Math.min(held, limit / 2), reserved, lenient }];
  }

  private settle(key: string, ended: CallEnd | "free"): void {
    const call = this.calls.get(key);
    if (!call) return;
    this.calls.delete(key);
    const charge = ended === "free" ? nothing : chargeFor({ ...call, ended });
    const reported = amountOf(call.usage);
    const known = this.run.limit.lenient ? totalsOf((measure) => reported[measure] ?? 0) : charge;
    if (ended === "replied") this.largest = larger(this.largest ?? nothing, known);
    for (const account of call.accounts) {
      const counts = (measure: Measure): boolean => !account.limit.lenient || reported[measure] !== undefined;
      account.spent = totalsOf((measure) => account.spent[measure] + (counts(measure) ? charge[measure] : 0));
      if (ended !== "replied" || account === this.run) continue;
      account.replied.push({ meta: call.meta, charge: known });
      if (hasReserve(account, call.meta)) account.largestReserved = larger(account.largestReserved, known);
    }
    for (const wake of this.waiting.splice(0)) wake();
  }
}

function endingOf(event: Extract<RunEvent, { type: "task.stopped" | "task.finished" }>): CallEnd | "free" {
  if (event.type === "task.finished" && (event.cached || event.inherited || event.status === "skipped")) return "free";
  return callEndOf(event.error);
}

/** What a run that has no owner has been charged. A call that was under way counts as cut short. */
export function chargedTo(events: readonly StoredEvent[]): Totals {
  const ledger = new Ledger(events, { now: () => 0 });
  ledger.apply({ type: "run.resumed", accepted: [], discarded: [] });
  return ledger.charged;
}
