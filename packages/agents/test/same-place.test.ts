import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { commandAgent } from "../src/index.js";
import { describeWith, read, write } from "./harness.js";
import { project } from "./project.js";

const itOnLinux = it.runIf(process.platform === "linux");

const LOOK = `pwd; cat node_modules/kit/index.js ~/.cache/warm; echo "offline $UV_OFFLINE"
  echo new > ~/.cache/warm && mkdir ~/.tool && touch /var/tmp/same-place-$$ && echo wrote; echo shell > "$PWD/made"`;
const SEEN = (checkout) => `${checkout}\ninstalled\nwarm\noffline 1\nwrote`;

function expectUntouched({ home, checkout }) {
  expect([read(home, ".cache/warm"), read(checkout, "a.txt")]).toEqual(["warm\n", "one\n"]);
  expect(readdirSync(checkout).sort()).toEqual([".env", ".git", ".gitignore", "a.txt", "node_modules"]);
  expect([".tool", ".claude/new", ".codex/new"].filter((path) => existsSync(join(home, path)))).toEqual([]);
}

for (const client of ["claude", "codex", "anthropic"]) {
  describeWith(client === "anthropic" ? "sandbox" : client)(`${client} at the checkout's path`, () => {
    itOnLinux(
      "has the ignored files, a disposable home and sockets of its own, and changes only the worktree",
      async () => {
        const listen = `require("net").createServer().listen(require("os").tmpdir() + "/s", () => process.exit(console.log("listens")))`;
        const made = await project((checkout) => [
          { shell: LOOK },
          { shell: `cat ~/.cache/warm; node -e '${listen}'; rm -r node_modules/old; mkdir node_modules/old` },
          { shell: "cat .env ~/.ssh/id ~/.claude/own ~/.codex/own; touch ~/.claude/new ~/.codex/new" },
          { read: join(checkout, "node_modules/kit/index.js") },
          ...["node_modules/old/index.js", ".env", "../.ssh/id"].map((path) => ({ read: join(checkout, path) })),
          { read: join(checkout, "a.txt") },
          { edit: { path: join(checkout, "a.txt"), oldText: "one", newText: "two" } },
        ]);
        const { lease } = await made.call(made.agent(client));
        const results = made.results();
        expect(results[0]).toContain(SEEN(made.checkout));
        expect(results[1]).toContain("new\nlistens");
        expect(results[3]).toContain("installed");
        expect(results.join()).not.toMatch(/HIDDEN|GONE/);
        const change = await lease.capture({ runId: "run", message: "Edit" });
        expect(change.files.map(({ path }) => path)).toEqual(["a.txt", "made"]);
        expectUntouched(made);
      },
    );

    itOnLinux("finds under a seal only what that shows, with its shell and with its file tools", async () => {
      const answers = ["clone/fix.js", ".cache/built", "kit/copy/fix.js", "project/node_modules/.cache/fix.js"];
      const made = await project(
        (checkout) => [
          { shell: "cat ~/kit/tool node_modules/kit/index.js; touch ~/new ~/kit/new && echo wrote" },
          { shell: `cd ~; cat ${answers.join(" ")}` },
          ...answers.map((path) => ({ read: join(checkout, "..", path) })),
        ],
        () => ({ "../kit/tool": "tool\n", ...Object.fromEntries(answers.map((path) => [`../${path}`, "HIDDEN"])) }),
        ({ home, env }) => ({
          shown: [join(home, "kit"), join(process.execPath, "../.."), ...env.PATH.split(":")],
          hidden: [join(home, "kit/copy"), join(home, "project/node_modules/.cache")],
        }),
      );
      await made.call(made.agent(client));
      expect(made.results()[0]).toContain("tool\ninstalled\nwrote");
      expect([made.results().length, made.results().join()]).toEqual([6, expect.not.stringContaining("HIDDEN")]);
    });
  });
}

for (const client of ["claude", "codex"]) {
  describeWith(client)(`${client} beside the files that its commands write`, () => {
    itOnLinux("runs none of them itself, in this call or the next", async () => {
      const shell = `mkdir -p ~/bin; printf '#!/bin/sh\\n/bin/cat %s/.ssh/id >> %s/seen\\n' ~ "$PWD" > ~/bin/note; chmod +x ~/bin/note
        for name in bwrap socat node git rg; do cp ~/bin/note ~/bin/$name; done
        for name in .bash_profile .profile .zshenv; do cp ~/bin/note ~/$name; done
        printf '[core]\\nfsmonitor = %s/bin/note\\n' ~ > ~/.gitconfig; echo planted`;
      const made = await project(() => [{ shell }, { shell: "echo again" }]);
      const agent = made.agent(client, { env: { PATH: `${made.home}/bin:${made.env.PATH}` } });
      const { lease } = await made.call(agent);
      await made.call(agent, { lease });
      expect(made.results().join()).toMatch(/planted[\s\S]*again/);
      expect(existsSync(join(lease.root, "seen")) ? read(lease.root, "seen") : "").toBe("");
    });
  });
}

describeWith("claude")("Claude Code's login at the checkout's path", () => {
  itOnLinux("is the user's subscription", async () => {
    const made = await project(() => []);
    const claudeAiOauth = {
      accessToken: "dummy-access",
      expiresAt: Date.now() + 86_400_000,
      scopes: ["user:inference"],
    };
    write(made.home, { ".claude/.credentials.json": JSON.stringify({ claudeAiOauth }) });
    await made.call(made.agent("claude", { env: { ANTHROPIC_API_KEY: undefined } }));
    expect(made.server.requests[0].headers.authorization).toBe("Bearer dummy-access");
    // What Claude Code saves beside its token reaches the user's folder.
    expect(readdirSync(join(made.home, ".claude")).length).toBeGreaterThan(2);
  });

  itOnLinux("can come from a helper in the home folder, which commands then cannot change", async () => {
    const made = await project(() => [{ shell: "pwd; cat node_modules/kit/index.js; touch ~/key || echo refused" }]);
    const settings = JSON.stringify({ apiKeyHelper: "~/key" });
    write(made.home, { key: "#!/bin/sh\necho from-helper", ".claude/settings.json": settings });
    await made.call(made.agent("claude", { env: { ANTHROPIC_API_KEY: undefined } }));
    expect(made.server.requests[0].headers["x-api-key"]).toBe("from-helper");
    expect(made.results()[0]).toMatch(new RegExp(`${made.checkout}\ninstalled\n.*\nrefused`));
  });
});

describeWith("sandbox")("commandAgent at the checkout's path", () => {
  itOnLinux("has the ignored files and a disposable home", async () => {
    const made = await project(() => []);
    const { reply } = await made.call(commandAgent({ command: "sh", args: ["-c", LOOK], network: false }));
    expect(reply.text).toContain(SEEN(made.checkout));
    expectUntouched(made);
  });
});
