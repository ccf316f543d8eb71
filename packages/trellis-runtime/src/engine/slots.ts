import * as Effect from "effect/Effect";

/**
 * A run's pool of slots, given out in the order of asking. A freed slot passes on within the same turn of the event
 * loop, so that one task's end and the next one's start can share a commit.
 */
export class Slots {
  private readonly waiting = new Set<() => void>();

  constructor(private free: number) {}

  /** Holds a slot until `use` ends, or calls `release` before that. */
  hold<Value, Failure>(use: (release: () => void) => Effect.Effect<Value, Failure>): Effect.Effect<Value, Failure> {
    return Effect.suspend(() => {
      let held = false;
      let grant: (() => void) | undefined;
      const release = (): void => {
        if (held) this.passOn();
        else if (grant) this.waiting.delete(grant);
        held = false;
      };
      const taking = Effect.callback<void>((resume) => {
        if (this.free > 0) {
          this.free--;
          held = true;
          return resume(Effect.void);
        }
        grant = () => {
          held = true;
          Promise.resolve(Effect.void).then(resume);
        };
        this.waiting.add(grant);
      });
      return Effect.ensuring(
        Effect.flatMap(taking, () => use(release)),
        Effect.sync(release),
      );
    });
  }

  private passOn(): void {
    const [next] = this.waiting;
    if (next && this.waiting.delete(next)) next();
    else this.free++;
  }
}
