import * as Effect from "effect/Effect";

/** A place in the queue. It has no `grant` once its task has left. */
interface Waiter {
  grant?: () => void;
  next?: Waiter;
}

/**
 * A run's pool of slots, given out in the order of asking. A freed slot passes on within the same turn of the event
 * loop, so that one task's end and the next one's start can share a commit.
 */
export class Slots {
  /** Comes before the first that waits. A Set would do, but V8 keeps what passed through one until a full collection. */
  private served: Waiter = {};
  private last = this.served;

  constructor(private free: number) {}

  /** Holds a slot until `use` ends, or calls `release` before that. */
  hold<Value, Failure>(use: (release: () => void) => Effect.Effect<Value, Failure>): Effect.Effect<Value, Failure> {
    return Effect.suspend(() => {
      const waiter: Waiter = {};
      let held = false;
      const release = (): void => {
        if (held) this.passOn();
        held = false;
        waiter.grant = undefined;
      };
      const taking = Effect.callback<void>((resume) => {
        if (this.free > 0) {
          this.free--;
          held = true;
          return resume(Effect.void);
        }
        waiter.grant = () => {
          held = true;
          Promise.resolve(Effect.void).then(resume);
        };
        this.last.next = waiter;
        this.last = waiter;
      });
      return Effect.ensuring(
        Effect.flatMap(taking, () => use(release)),
        Effect.sync(release),
      );
    });
  }

  private passOn(): void {
    for (let waiter = this.served.next; waiter; waiter = waiter.next) {
      this.served.next = undefined;
      this.served = waiter;
      if (!waiter.grant) continue;
      waiter.grant();
      return;
    }
    this.free++;
  }
}
