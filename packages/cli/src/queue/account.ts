// What a queue has spent, and on which runs. It is kept beside the journal's runs, so that it holds through a kill.

import type { Journal } from "@espalier/trellis-runtime";
import { type Totals, totalsOf } from "@espalier/trellis-runtime/internal";

interface Entry {
  /** What the run had been charged before this account first paid for it, and what it has been charged by now. */
  before: Totals;
  charged: Totals;
  /** While it works: what it may still spend. */
  reserved?: Totals;
  /** It has stopped, and its pull request or its notice is still to come. */
  unsettled?: boolean;
  /** It is a request that succeeded, so its cost says what others will need. */
  typical?: boolean;
  /** When it last stopped. */
  at: number;
}

interface Stored {
  entries: [runId: string, Entry][];
  usedMs: number;
}

export class Account {
  readonly entries: Map<string, Entry>;
  private readonly openedAt: number;
  private writing: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly journal: Journal,
    private readonly options: { name: string; windowMs?: number },
    stored: Stored | undefined,
  ) {
    this.entries = new Map(stored?.entries);
    this.openedAt = Date.now() - (options.windowMs ? 0 : (stored?.usedMs ?? 0));
  }

  /** With `windowMs`, a run counts until that long after it has stopped. Otherwise it counts until `close`. */
  static async open(journal: Journal, options: { name: string; windowMs?: number }): Promise<Account> {
    return new Account(journal, options, (await journal.readCache(`account of ${options.name}`)) as Stored | undefined);
  }

  get usedMs(): number {
    return Date.now() - this.openedAt;
  }

  totals(): { spent: Totals; reserved: Totals; costs: Totals[] } {
    const since = Date.now() - (this.options.windowMs ?? Infinity);
    for (const [runId, { at, reserved, unsettled }] of this.entries)
      if (at < since && !reserved && !unsettled) this.entries.delete(runId);
    const all = [...this.entries.values()];
    return {
      spent: totalsOf((measure) => all.reduce((sum, one) => sum + one.charged[measure] - one.before[measure], 0)),
      reserved: totalsOf((measure) => all.reduce((sum, one) => sum + (one.reserved?.[measure] ?? 0), 0)),
      costs: all.flatMap(({ typical, charged }) => (typical ? charged : [])),
    };
  }

  /** `charged` is all that the run has been charged so far. Fields that are left out are cleared. */
  note(runId: string, entry: Omit<Entry, "before" | "at">): Promise<void> {
    const before = this.entries.get(runId)?.before ?? entry.charged;
    this.entries.set(runId, { ...entry, before, at: Date.now() });
    return this.write(() => ({ entries: [...this.entries], usedMs: this.usedMs }));
  }

  /** The next account of this name begins at nothing, but for the runs that workers still have or that lack their notice. */
  close(): Promise<void> {
    const open = [...this.entries].filter(([, { reserved, unsettled }]) => reserved || unsettled);
    return this.write(() => ({ entries: open, usedMs: 0 }));
  }

  /** One at a time, so that an older state never lands on a newer one. */
  private write(state: () => Stored): Promise<void> {
    const written = this.writing.then(() => this.journal.writeCache(`account of ${this.options.name}`, state()));
    this.writing = written.catch(() => {});
    return written;
  }
}
