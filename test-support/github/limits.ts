export const HOURLY_LIMIT = 5000;

/** GitHub's two kinds of rate limit. Neither is reached unless a test asks for it. */
export class Limits {
  /** The requests that have counted against the hourly limit. */
  used = 0;
  #hourlyUntil = 0;
  #secondary = { requests: 0, retryAfter: undefined, status: 403 };

  /** Uses up the hourly limit, which resets `seconds` after the next request. */
  exhaust(seconds: number) {
    this.#hourlyUntil = -seconds;
  }

  /** Refuses the next requests for a secondary limit. Without `retryAfter`, in seconds, it does not say for how long. */
  throttle({ requests = 1, retryAfter = undefined, status = 403 } = {}) {
    this.#secondary = { requests, retryAfter, status };
  }

  headers() {
    const seconds = Math.floor(Date.now() / 1000);
    const isSpent = seconds < this.#hourlyUntil;
    return {
      "x-ratelimit-limit": HOURLY_LIMIT,
      "x-ratelimit-remaining": isSpent ? 0 : Math.max(1, HOURLY_LIMIT - this.used),
      "x-ratelimit-reset": isSpent ? this.#hourlyUntil : seconds + 3600,
    };
  }

  /** The answer to a request that a limit refuses. */
  refusal(isGraphql: boolean) {
    if (this.#hourlyUntil < 0) this.#hourlyUntil = Math.floor(Date.now() / 1000) - this.#hourlyUntil;
    const headers = this.headers();
    if (headers["x-ratelimit-remaining"] === 0) {
      const message = "API rate limit exceeded";
      return isGraphql
        ? { status: 200, headers, body: { errors: [{ type: "RATE_LIMITED", message }] } }
        : { status: 403, headers, body: { message } };
    }
    if (this.#secondary.requests === 0) return undefined;
    this.#secondary.requests--;
    const { status, retryAfter } = this.#secondary;
    const body = { message: "You have exceeded a secondary rate limit." };
    return { status, headers: retryAfter ? { "retry-after": retryAfter } : {}, body };
  }
}
