import type { Usage } from "@espalier/tool-context";
import type { Clock } from "../engine/clock.js";
import { hashOf } from "../hash.js";
import {
  type Amount,
  type Budget,
  followsWork,
  keyOf,
  type RunEvent,
  type StoredEvent,
  type TaskDescriptor,
} from "../journal/events.js";
import { chargeFor, decideGrant, holdBack, type Measure, measures, type Pool, type Totals, totalsOf } from "./grant.js";

/** The run's, or one Trellis's. */
interface Account {
  limit: Budget;
  spent: Totals;
  /** The run's active time when the account's first task started. */
  openedAt?: number;
  largestRootTurn: Totals;
}

type Payer = Pick<TaskDescriptor, "iteration" | "meta">;

interface OpenCall {
  accounts: Account[];
  isRoot: boolean;
  reserved?: Amount;
  usage?: Usage;
}

const newAccount = (): Account => ({ limit: {}, spent: totalsOf(() => 0), largestRootTurn: totalsOf(() => 0) });
const isRoot = ({ meta: { trellis } }: Payer): boolean => trellis !== undefined && trellis.parent === undefined;

/** What has been spent and set aside. It is a fold of the journal's events, so a resume finds it as it was. */
export class Ledger {
  private readonly run = newAccount();
  private readonly trellises = new Map<string, Account>();
  /** The Trellises whose roots have yet to conclude. */
  private readonly active = new Set<Account>();
  private readonly calls = new Map<string, OpenCall>();
  private largest: Totals | undefined;
  private waiting: (() => void)[] = [];
  private earlierMs = 0;
  private since: number | undefined;

  constructor(
    events: readonly StoredEvent[],
    private readonly clock: Clock,
  ) {
    for (const [index, event] of events.entries()) {
      if (followsWork(event)) this.earlierMs += event.at - (events[index - 1] ?? event).at;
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
        this.calls.set(keyOf(event), { accounts, isRoot: isRoot(event), reserved: event.reserved, usage: event.usage });
    } else if (event.type === "task.usage" || event.type === "task.stopped" || event.type === "task.finished") {
      const call = this.calls.get(keyOf(event));
      if (call) call.usage = event.usage ?? call.usage;
      if (event.type !== "task.usage") this.settle(keyOf(event), endingOf(event));
    }
  }

  /** Sets a Trellis's limit, and holds a part of every limit back for its root until the result is called. */
  open(trellis: { id: string; iteration: number }, limit: Budget = {}): () => void {
    const account = Object.assign(this.trellisAccount(keyOf(trellis)), { limit });
    this.active.add(account);
    return () => void this.active.delete(account);
  }

  /** The measures that a call must report. */
  measuresFor(payer: Payer): Measure[] {
    return measures.filter((measure) => this.accountsOf(payer).some(({ limit }) => limit[measure] !== undefined));
  }

  /** Changes when a limit that the task is under does. */
  stamp(payer: Payer): string {
    return hashOf(
      this.accountsOf(payer).map(({ limit }) => [limit.tokens, limit.usd, limit.timeMs]),
      12,
    );
  }

  /** A grant is set aside by the `task.started` that carries it, which must be recorded before anything is awaited. */
  grant(payer: Payer, request: { width: number; outgrown?: Amount }): Amount | undefined | "wait" | "exhausted" {
    const pools = this.accountsOf(payer).flatMap((account) =>
      measures.flatMap((measure) => this.pool(account, measure, payer)),
    );
    return pools.length === 0 ? undefined : decideGrant({ ...request, pools, largest: this.largest });
  }

  /** Resolves when the next call ends. */
  settled(): Promise<void> {
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  /** Undefined without a time budget. In a Trellis, the last tenth is the root's. */
  timeLeft(payer: Payer): number | undefined {
    const share = payer.meta.trellis && !isRoot(payer) ? 0.9 : 1;
    const now = this.activeMs();
    const left = this.accountsOf(payer).flatMap(({ limit: { timeMs }, openedAt = now }) =>
      timeMs ? timeMs * share - (now - openedAt) : [],
    );
    return left.length > 0 ? Math.min(...left) : undefined;
  }

  private activeMs(): number {
    return this.earlierMs + (this.since === undefined ? 0 : this.clock.now() - this.since);
  }

  private trellisAccount(key: string): Account {
    const account = this.trellises.get(key) ?? newAccount();
    this.trellises.set(key, account);
    return account;
  }

  private accountsOf({ iteration, meta: { trellis } }: Payer): Account[] {
    return trellis ? [this.run, this.trellisAccount(keyOf({ id: trellis.id, iteration }))] : [this.run];
  }

  private pool(account: Account, measure: Measure, payer: Payer): Pool[] {
    const limit = account.limit[measure];
    if (limit === undefined) return [];
    const own = isRoot(payer) ? this.accountsOf(payer)[1] : undefined;
    const holders = (account === this.run ? [...this.active] : [account]).filter((holder) => holder !== own);
    const held = holders.reduce((sum, holder) => sum + holdBack(limit, holder.largestRootTurn[measure]), 0);
    const running = [...this.calls.values()].filter((call) => call.accounts.includes(account));
    const reserved = running.reduce((sum, call) => sum + (call.reserved?.[measure] ?? 0), 0);
    return [{ measure, limit, free: limit - account.spent[measure] - Math.min(held, limit / 2), reserved }];
  }

  private settle(key: string, ended: Parameters<typeof chargeFor>[0]["ended"] | "free"): void {
    const call = this.calls.get(key);
    if (!call) return;
    this.calls.delete(key);
    const charge = ended === "free" ? totalsOf(() => 0) : chargeFor({ ...call, ended });
    const larger = (known: Totals | undefined): Totals =>
      totalsOf((measure) => Math.max(known?.[measure] ?? 0, charge[measure]));
    if (ended === "replied") this.largest = larger(this.largest);
    for (const account of call.accounts) {
      account.spent = totalsOf((measure) => account.spent[measure] + charge[measure]);
      if (call.isRoot && ended === "replied") account.largestRootTurn = larger(account.largestRootTurn);
    }
    for (const wake of this.waiting.splice(0)) wake();
  }
}

function endingOf(
  event: Extract<RunEvent, { type: "task.stopped" | "task.finished" }>,
): "replied" | "failed" | "cut_short" | "free" {
  if (event.type === "task.finished" && (event.cached || event.inherited || event.status === "skipped")) return "free";
  if (!event.error || event.error.code === "invalid_return") return "replied";
  return event.error.cutShort ? "cut_short" : "failed";
}
