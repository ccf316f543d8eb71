import { ancestorsOf, isWithin } from "../paths.js";
import type { Policy } from "./policy.js";

/**
 * What runtimes ask about the machine. The call that gives another process's environment has no name that could be
 * denied, so all others are listed.
 */
const SYSCTL_PREFIXES = `hw. machdep. net.routetable. sysctl.proc_ vm. kern.ipc. kern.max kern.os kern.proc.all
  kern.proc.pgrp. kern.proc.pid. kern.sysv. kern.tcsm_`.split(/\s+/);
const SYSCTL_NAMES = `kern.argmax kern.bootargs kern.boottime kern.clockrate kern.hostname kern.hv_vmm_present
  kern.iossupportversion kern.ngroups kern.secure_kernel kern.usrstack64 kern.version kern.willshutdown
  security.mac.lockdown_mode_state`.split(/\s+/);

const BASE = [
  "(version 1)",
  "(deny default)",
  "(allow process-exec process-fork)",
  // The default denial does not cover this, and it too gives the environment of the user's other processes.
  "(deny process-info*)",
  "(allow process-info* (target self))",
  "(allow signal process-info* mach-priv-task-port (target same-sandbox))",
  "(allow file-read* user-preference-read ipc-posix-sem ipc-posix-shm pseudo-tty system-socket iokit-get-properties)",
  `(allow sysctl-read ${SYSCTL_PREFIXES.map((prefix) => `(sysctl-name-prefix "${prefix}")`).join(" ")})`,
  `(allow sysctl-read ${SYSCTL_NAMES.map((name) => `(sysctl-name "${name}")`).join(" ")})`,
  // V8 and Java write these as they start. Neither changes the machine.
  '(allow sysctl-write (sysctl-name "kern.tcsm_enable") (sysctl-name "kern.grade_cputype"))',
  '(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))',
  '(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|ptmx|dtracehelper|stdout|stderr|fd/[0-9]+)$"))',
  '(allow file-write-data file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))',
];

/** Account lookup, logging, notifications, power state and file watching. */
const BASIC_SERVICES = [
  "com.apple.system.opendirectoryd.libinfo",
  "com.apple.system.opendirectoryd.membership",
  "com.apple.system.logger",
  "com.apple.system.notification_center",
  "com.apple.logd",
  "com.apple.bsd.dirhelper",
  "com.apple.FSEvents",
  "com.apple.PowerManagement.control",
];

/** Name resolution and certificate checks. */
const NETWORK_SERVICES = [
  "com.apple.SystemConfiguration.configd",
  "com.apple.SystemConfiguration.DNSConfiguration",
  "com.apple.dnssd.service",
  "com.apple.networkd",
  "com.apple.ocspd",
  "com.apple.trustd.agent",
];

const KEYCHAIN_SERVICES = ["com.apple.SecurityServer", "com.apple.securityd.xpc"];

const quote = (text: string): string => `"${text.replace(/["\\]/g, "\\$&")}"`;

/**
 * The profile for `sandbox-exec -p`. Of two rules that match, Seatbelt follows the later. Loopback is the host's own, and
 * a command must reach the servers that it starts there, so only `closedPorts` are denied.
 */
export function seatbeltProfile(policy: Policy, closedPorts: readonly number[] = []): string {
  const services = [
    ...BASIC_SERVICES,
    ...(policy.network ? NETWORK_SERVICES : []),
    ...(policy.hostServices ? KEYCHAIN_SERVICES : []),
  ];
  const files = [
    ...[...policy.hiddenFolders, ...policy.hiddenFiles].map((path) => ({ path, rule: "deny file-read* file-write*" })),
    ...policy.revealed.map((path) => ({ path, rule: "allow file-read*" })),
    ...policy.writable.map((path) => ({ path, rule: "allow file-read* file-write*" })),
  ].sort((a, b) => a.path.length - b.path.length);
  // Resolving a path looks at each folder on the way to it.
  const onTheWay = [...new Set([...policy.revealed, ...policy.writable].flatMap(ancestorsOf))].filter((path) =>
    policy.hiddenFolders.some((folder) => isWithin(folder, path)),
  );
  // Rules go by path, so renaming a folder would uncover what is hidden in it.
  const pinned = [...new Set([...policy.hiddenFolders, ...policy.hiddenFiles].flatMap(ancestorsOf))].filter((path) =>
    policy.writable.some((folder) => isWithin(folder, path)),
  );
  const address = quote(policy.network ? "*:*" : "localhost:*");
  return [
    ...BASE,
    `(allow mach-lookup ${services.map((name) => `(global-name ${quote(name)})`).join(" ")})`,
    ...files.map(({ path, rule }) => `(${rule} (subpath ${quote(path)}))`),
    ...onTheWay.map((path) => `(allow file-read-metadata (literal ${quote(path)}))`),
    ...pinned.map((path) => `(deny file-write-unlink (literal ${quote(path)}))`),
    `(allow network-bind network-inbound (local ip ${address}))`,
    `(allow network-outbound (remote ip ${address}))`,
    ...closedPorts.map((port) => `(deny network-outbound (remote tcp "localhost:${port}"))`),
    ...policy.writable.map((path) => `(allow network* (subpath ${quote(path)}))`),
    ...(policy.network ? ['(allow network-outbound (literal "/private/var/run/mDNSResponder"))'] : []),
    ...(policy.hostServices ? ["(allow network-outbound (remote unix-socket))"] : []),
  ].join("\n");
}
