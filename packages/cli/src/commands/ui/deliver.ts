import type { DeliveryActions } from "@espalier/ui";
import { type CommandOptions, flags, reportOf } from "./command.js";

export function deliveryActions(options: CommandOptions): DeliveryActions {
  return {
    apply: (runId, { force }) => reportOf(["apply", ...flags({ force }), "--", runId], options),
  };
}
