import type { Enforcement, Guarantee, SandboxSetting } from "@espalier/tool-context";

const UNCONFINED = "no sandbox";
export const OWN_SANDBOX = "Espalier's sandbox";

/** What a sandbox is asked for. An allowed network is no promise, so it is in neither list. */
const confinement = (sandbox: SandboxSetting): Guarantee[] => [
  "writes",
  "credentials",
  ...(sandbox !== false && sandbox.network ? [] : ["network" as const]),
  "secrets",
];

/** For an adapter that chooses the model's tools and sees its usage. `by` names the sandbox of its commands. */
export function modelEnforcement(by: string, sandbox: SandboxSetting): Enforcement {
  return sandbox === false
    ? { by: UNCONFINED, enforced: ["spawning", "budget"], advisory: confinement(sandbox) }
    : { by, enforced: [...confinement(sandbox), "spawning", "budget"], advisory: [] };
}

/** A command needs its own login and network, and reports nothing, so only its writes can be held, unless it does without the network. */
export function commandEnforcement(sandbox: SandboxSetting, { network }: { network?: boolean }): Enforcement {
  const isOffline = sandbox !== false && !sandbox.network && network === false;
  const enforced: Guarantee[] = sandbox === false ? [] : isOffline ? ["writes", "network"] : ["writes"];
  const asked: Guarantee[] = [...confinement(sandbox), "spawning", "budget"];
  return {
    by: sandbox === false ? UNCONFINED : OWN_SANDBOX,
    enforced,
    advisory: asked.filter((guarantee) => !enforced.includes(guarantee)),
  };
}
