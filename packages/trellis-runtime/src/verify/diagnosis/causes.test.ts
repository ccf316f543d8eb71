import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { configLine } from "./advice.js";
import { causesOf } from "./causes.js";
import { symptomsOf } from "./symptoms.js";

/** What each tool said in a sandbox, by the tool and by what it was denied. */
const recorded = JSON.parse(readFileSync(new URL("recorded-failures.json", import.meta.url), "utf8"));

const bare = {
  platform: "linux",
  dir: "/home/u/shop",
  sandbox: { network: false },
  ...{ online: false, listening: [], knownHosts: [], writable: [], hidden: [], withheldFiles: [], variables: [] },
};
const token = { name: "SHOP_TOKEN", withheld: true, ports: [] };
const rich = {
  ...bare,
  ...{ online: true, listening: [8, 53, 111, 5432, 16379], knownHosts: ["mirror.test"] },
  ...{ writable: ["/srv/shop.log"], withheldFiles: [".env"], variables: [token] },
};

function lineFor(symptoms, facts) {
  const shown = causesOf([symptoms].flat(), facts).filter(({ line }) => line);
  return shown.length > 0 ? configLine(shown, { sandbox: facts.sandbox, include: [] }) : undefined;
}

describe("what real tools print", () => {
  const lines = [
    [/port$|redis$/, "sandbox: { ports: [16379] },"],
    [/network$|urllib$|fetch$|offline$/, "sandbox: { network: true },"],
    [/file$|uvenv/, 'include: [".env"],'],
    [/variable$/, 'sandbox: { env: ["SHOP_TOKEN"] },'],
    [/readonly$/, "sandbox: false,"],
  ];

  it.each(Object.keys(recorded))("%s", (name) => {
    expect(lineFor(recorded[name], rich)).toBe(lines.find(([names]) => names.test(name))?.[1]);
    // The same words blame nothing on a machine that lacks the thing too.
    expect(lineFor(recorded[name], bare)).toBeUndefined();
  });

  it("blames no limit that the config has lifted", () => {
    const facts = { ...rich, withheldFiles: [], variables: [{ ...token, withheld: false }] };
    expect(causesOf(Object.values(recorded), { ...facts, sandbox: false })).toEqual([]);
    expect(lineFor(recorded["go port"], { ...facts, sandbox: { network: false, ports: [16379] } })).toBeUndefined();
  });

  it("only suspects what a failing test merely mentions", () => {
    expect(causesOf([recorded["node unnamed"]], rich)).toEqual([{ kind: "variable", name: "SHOP_TOKEN" }]);
  });
});

describe("a failure of the project's own", () => {
  it.each([
    "Error: connect ECONNREFUSED 127.0.0.1:4000",
    "Error: getaddrinfo ENOTFOUND db",
    "ENOENT: no such file or directory, open '.env.example'",
    "ENOENT: no such file or directory, open '/etc/shop/.env'",
    "TypeError: process.env.shop is not found",
    "warning: .env not found\nAssertionError: 2 == 3",
    "expected the header SHOP_TOKEN to be sent once",
    "SHOP_TOKEN_URL is not set",
  ])("is not blamed on the sandbox: %s", (message) => {
    expect(lineFor({ message }, rich)).toBeUndefined();
  });

  it("is not blamed on what a passing test logs, unless it says no more than that it timed out", () => {
    const output = "Error: connect ECONNREFUSED 127.0.0.1:16379";
    const failingWith = (message) =>
      symptomsOf({
        passed: false,
        output,
        report: { complete: true, notLoaded: [], tests: [{ status: "failed", message }] },
      });
    expect(lineFor(failingWith("AssertionError: 2 == 3"), rich)).toBeUndefined();
    expect(lineFor(failingWith("Test timed out in 5000ms."), rich)).toBe("sandbox: { ports: [16379] },");
  });
});

describe("the config line", () => {
  it("grants the file that sets a missing variable, and the service at its address", () => {
    const variables = [{ name: "DATABASE_URL", withheld: true, file: ".env", ports: [5432] }];
    const message = "1 validation error for Settings\ndatabase_url\n  Field required [type=missing]";
    expect(lineFor({ message }, { ...rich, variables })).toBe('sandbox: { ports: [5432] }, include: [".env"],');
  });

  it("turns the sandbox off for a socket of the host", () => {
    const message = "dial unix /run/docker.sock: connect: no such file or directory";
    expect(lineFor({ message }, { ...rich, hidden: ["/run/docker.sock"] })).toBe("sandbox: false,");
  });

  it("keeps what is granted, and opens the network for a port that cannot be named", () => {
    const granted = { sandbox: { network: false, ports: [5432], env: ["A_KEY"] }, include: ["keys/*"] };
    expect(
      configLine(
        [
          { kind: "port", port: 6379 },
          { kind: "file", path: ".env" },
        ],
        granted,
      ),
    ).toBe('sandbox: { ports: [5432, 6379], env: ["A_KEY"] }, include: ["keys/*", ".env"],');
    expect(configLine([{ kind: "port", port: 80 }], granted)).toBe('sandbox: { network: true, env: ["A_KEY"] },');
  });
});
