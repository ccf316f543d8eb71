import { describe, expect, it } from "vitest";
import { bubblewrapArguments, explainBubblewrapFailure } from "./bubblewrap.js";
import { seatbeltProfile } from "./seatbelt.js";
import { credentialPaths, withoutSecrets } from "./secrets.js";

const policy = {
  cwd: "/home/u",
  writable: ["/home/u/.ssh/work", "/home/u"],
  network: false,
  hostServices: false,
  hiddenFolders: ["/home/u/.ssh"],
  hiddenFiles: ['/home/u/a"b\\c'],
  revealed: [],
};

describe("Seatbelt", () => {
  it("denies by default, quotes paths, and puts the most specific rule last", () => {
    const rules = seatbeltProfile(policy).split("\n");
    expect(rules[1]).toBe("(deny default)");
    expect(rules.filter((rule) => rule.includes("file-write*"))).toEqual([
      '(allow file-read* file-write* (subpath "/home/u"))',
      '(deny file-read* file-write* (subpath "/home/u/.ssh"))',
      '(deny file-read* file-write* (subpath "/home/u/a\\"b\\\\c"))',
      '(allow file-read* file-write* (subpath "/home/u/.ssh/work"))',
    ]);
  });

  it("lets a path be resolved through a hidden folder, and no folder around a hidden one be renamed", () => {
    const hiddenFolders = ["/s", "/w/.config/gh"];
    const rules = seatbeltProfile({ ...policy, hiddenFolders, hiddenFiles: [], writable: ["/s/a/tree", "/w"] });
    expect(rules.split("\n").filter((rule) => /metadata|unlink/.test(rule))).toEqual([
      '(allow file-read-metadata (literal "/s"))',
      '(allow file-read-metadata (literal "/s/a"))',
      '(deny file-write-unlink (literal "/w"))',
      '(deny file-write-unlink (literal "/w/.config"))',
    ]);
  });

  it("closes both ways to the environment of other processes", () => {
    const rules = seatbeltProfile(policy).split("\n");
    const [denial, ...allowed] = rules.filter((rule) => rule.includes("process-info"));
    expect(denial).toBe("(deny process-info*)");
    for (const rule of allowed) expect(rule).toMatch(/\(target (self|same-sandbox)\)/);
    const sysctls = rules.filter((rule) => rule.includes("sysctl-read"));
    for (const rule of sysctls) expect(rule).toMatch(/^\(allow sysctl-read \(sysctl-name/);
    const names = Array.from(sysctls.join().matchAll(/"(.+?)"/g), ([, name]) => name);
    expect(names.filter((name) => "kern.procargs2".startsWith(name))).toEqual([]);
  });

  it("denies the closed ports after it has allowed loopback", () => {
    expect(seatbeltProfile(policy, [5432])).toContain(
      '(allow network-outbound (remote ip "localhost:*"))\n(deny network-outbound (remote tcp "localhost:5432"))',
    );
  });

  it("opens the network, and the host's services, only on request", () => {
    const opened = (change) => {
      const profile = seatbeltProfile({ ...policy, ...change });
      return ['(remote ip "localhost:*")', '(remote ip "*:*")', "unix-socket", "SecurityServer"].map((rule) =>
        profile.includes(rule),
      );
    };
    expect(opened({})).toEqual([true, false, false, false]);
    expect(opened({ network: true })).toEqual([false, true, false, false]);
    expect(opened({ hostServices: true })).toEqual([true, false, true, true]);
  });
});

describe("bubblewrap", () => {
  it("mounts the most specific rule last", () => {
    expect(bubblewrapArguments(policy, { emptyFile: "/empty" }).join(" ")).toContain(
      '--bind /home/u /home/u --tmpfs /home/u/.ssh --ro-bind /empty /home/u/a"b\\c ' +
        "--bind /home/u/.ssh/work /home/u/.ssh/work --remount-ro /home/u/.ssh",
    );
  });

  it("names Ubuntu's rule where it is in force", () => {
    const stderr = "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted";
    expect(explainBubblewrapFailure(stderr, { appArmorRestricts: true })).toContain("apparmor_restrict_unprivileged");
    expect(explainBubblewrapFailure(stderr, { appArmorRestricts: true })).toContain("--security-opt");
    expect(explainBubblewrapFailure(stderr, { appArmorRestricts: false })).toContain("max_user_namespaces");
  });
});

describe("secrets", () => {
  it("removes secrets by name or by value, and keeps look-alikes", () => {
    const names = `ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_CUSTOM_HEADERS CLAUDE_CODE_OAUTH_TOKEN TASK_TOKEN
      AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY PGPASSWORD SSH_AUTH_SOCK npm_config__authToken GIT_CONFIG_COUNT`;
    const secret = {
      ...Object.fromEntries(names.split(/\s+/).map((name) => [name, "x"])),
      DATABASE_URL: "postgres://user:pw@localhost/db",
      ODD_NAME: `sk-${"a".repeat(30)}`,
    };
    const plain = { PATH: "/bin", PWD: "/", KEYBOARD: "us", GIT_AUTHOR_NAME: "A", TOKENIZERS_PARALLELISM: "1" };
    expect(withoutSecrets({ ...secret, ...plain, UNSET: undefined })).toStrictEqual(plain);
  });

  it("lists credential paths, with those that the environment moves", () => {
    const paths = credentialPaths("/h", { XDG_CONFIG_HOME: "/c", KUBECONFIG: "/k1:/k2", NETRC: "relative" });
    expect(paths).toEqual(expect.arrayContaining(["/h/.ssh", "/h/.codex", "/h/.config/gh", "/c/gh", "/k1", "/k2"]));
    expect(paths).toEqual(expect.arrayContaining(["/run/secrets", "/var/run/secrets", "/run/credentials"]));
    expect(paths.filter((path) => !path.startsWith("/"))).toEqual([]);
  });
});
