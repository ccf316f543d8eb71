import { dollars } from "@espalier/trellis-runtime/projection";
import { limitWords } from "../../display/queue.js";
import { printNote } from "../../display/terminal.js";
import { type QueueFlags, withQueue } from "../../queue/session.js";
import { conclude } from "../../queue/summary.js";

export function runQueue(flags: QueueFlags): Promise<number> {
  return withQueue(flags, { name: "queue", patienceMs: 10 * 60_000 }, async (session) => {
    const { queue, account, limits, interrupted } = session;
    const most = limitWords(limits);
    printNote(
      most
        ? `Budget: ${most} for all runs together.`
        : "Budget: each run has its own ceiling. --max-usd sets one for all.",
    );
    if (account.entries.size > 0)
      printNote(
        `This goes on with a queue run that was stopped. The ${dollars(account.totals().spent.usd)} that it spent count.`,
      );
    const waiting = await queue.work(() => true);
    const code = await conclude(session, [...account.entries.keys(), ...waiting], flags.json);
    if (!interrupted.aborted) await account.close();
    return code;
  });
}
