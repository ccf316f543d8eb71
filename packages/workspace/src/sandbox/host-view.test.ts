import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { describeWith } from "../../../../test-support/services.js";
import { read, setEnv, tempFolder, tempHome, write } from "../../test/folders.js";
import { git, repository, start } from "../../test/repositories.js";
import { runConfined } from "../index.js";
import { planTmp } from "./private-tmp.js";
import { publicMavenSettings, publicNpmrc } from "./registry-settings.js";

const onLinux = process.platform === "linux";

function shell(script, { cwd = tempFolder(), env, ...confinement } = {}) {
  return runConfined({
    command: "sh",
    args: ["-c", script],
    cwd,
    env,
    confinement: { writable: [cwd], network: false, ...confinement },
  });
}

async function listen(handler, ...address) {
  const server = createServer(handler).listen(...address);
  onTestFinished(() => void server.close());
  await once(server, "listening");
  return server.address();
}

describeWith("sandbox")("a command in a worktree", () => {
  const tracked = { ".gitignore": ".env*\n.tools\n.state\napi/bin\nnode_modules\n", "api/lib/a.txt": "a\n" };

  it.each(["beside", "inside"])("reads neither the checkout nor a state folder %s it", async (place) => {
    const root = repository(tracked);
    const stateDir = place === "inside" ? join(root, ".state") : tempFolder();
    write(root, { ".env": "HIDDEN", ".env.test": "included\n", ".git/notes": "HIDDEN" });
    write(stateDir, { "journal.db": "HIDDEN" });
    const { workspace, base } = await start(root, { stateDir, include: [".env.test"] });
    const [mine, other] = [await workspace.lease(base), await workspace.lease(base)];
    write(other.root, { work: "HIDDEN" });
    const script = `cat ${root}/.env ${root}/.git/notes ${stateDir}/journal.db ${other.root}/work .env.test
      echo b > api/lib/a.txt; git commit -qam Mine; git log --format=%s`;
    expect((await shell(script, { cwd: mine.root })).stdout).toBe("included\nMine\nCommit\n");
    expect((await shell(`cat ${root}/.env`, { cwd: mine.root, credentials: true })).stdout).toBe("HIDDEN");
  });

  it("does not read the main checkout of a linked worktree", async () => {
    const [main, linked] = [repository(tracked), join(tempFolder(), "linked")];
    git(main, "worktree", "add", "-q", linked);
    write(main, { ".env": "HIDDEN" });
    const { workspace, base } = await start(linked);
    const { root } = await workspace.lease(base);
    expect((await shell(`cat ${main}/.env api/lib/a.txt`, { cwd: root })).stdout).toBe("a\n");
  });

  it("runs programs that are installed in the checkout, and sees nothing beside them", async () => {
    const [root, bin] = [repository(tracked), tempFolder()];
    write(root, {
      ".tools/.env": "HIDDEN",
      ".tools/v1/bin/toolchain": `#!/bin/sh\ncat "$(dirname "$0")/../lib/data"`,
      ".tools/v1/lib/data": "toolchain\n",
      ".tools/node_modules/linked/cli": `#!/bin/sh\ncat ${root}/.tools/node_modules/other/data`,
      ".tools/node_modules/other/data": "linked\n",
      "api/bin/built": "#!/bin/sh\necho built",
      "api/.env": "HIDDEN",
    });
    symlinkSync("v1", join(root, ".tools/current"));
    symlinkSync(join(root, ".tools/node_modules/linked/cli"), join(bin, "linked"));
    const { workspace, base } = await start(root);
    const lease = await workspace.lease(base);
    const env = { PATH: `${root}/.tools/current/bin:${root}/api/bin:${bin}:${root}:${process.env.PATH}` };
    const script = `toolchain; linked; built; cat ${root}/.tools/.env ${root}/api/.env`;
    expect((await shell(script, { cwd: lease.root, env })).stdout).toBe("toolchain\nlinked\nbuilt\n");
  });
});

describeWith("sandbox")("/tmp", () => {
  function inTmp(suffix = "") {
    const path = `/tmp/workspace-test-${randomUUID()}${suffix}`;
    onTestFinished(() => rmSync(path, { recursive: true, force: true }));
    return path;
  }

  it.runIf(onLinux)("takes new files, which neither the host nor the next command sees", async () => {
    const path = inTmp();
    expect((await shell(`mkdir ${path} && echo x > ${path}/a && cat ${path}/a`)).stdout).toBe("x\n");
    expect([existsSync(path), (await shell(`test -e ${path}`)).exitCode]).toEqual([false, 1]);
  });

  it.runIf(onLinux)("shows the host's entries, and changes none", async () => {
    const [folder, file, link] = [inTmp(), inTmp(), inTmp()];
    write("/", { [`${folder}/tool`]: "#!/bin/sh\necho tool", [file]: "old\n" });
    symlinkSync(folder, link);
    const cwd = tempFolder();
    write(cwd, { script: `${link}/tool; echo new >> ${file}; cat ${file}; touch ${folder}/a || echo refused` });
    expect((await shell("sh script", { cwd })).stdout).toBe("tool\nold\nnew\nrefused\n");
    expect([read(file), readdirSync(folder)]).toEqual(["old\n", ["tool"]]);
  });

  it.runIf(onLinux)("holds no copy of a credential file", async () => {
    const file = inTmp();
    write("/", { [file]: "HIDDEN" });
    setEnv({ KUBECONFIG: file });
    expect((await shell(`cat ${file} "$TMPDIR"/../root-*/${file.slice(5)}; echo end`)).stdout).toBe("end\n");
  });

  it.runIf(onLinux && process.getuid() === 0)("starts beside a socket in another user's closed folder", async () => {
    const folder = mkdtempSync(inTmp());
    onTestFinished(() => rmSync(folder, { recursive: true }));
    await listen(() => {}, join(folder, "socket"));
    chownSync(folder, 65534, 65534);
    expect((await shell(`test -e ${folder}/socket || echo hidden`)).stdout).toBe("hidden\n");
  });

  it("keeps what the command names, and then the newest, when there is too much", () => {
    const entries = Array.from({ length: 1000 }, (_, at) => ({ path: `/tmp/${at}.d`, kind: "other", changedMs: at }));
    const { mounts } = planTmp(entries, "PATH=/tmp/3.d/bin");
    expect([mounts.length, ...mounts.slice(0, 2)]).toEqual([128, "/tmp/3.d", "/tmp/999.d"]);
  });
});

describeWith("sandbox")("npm install", () => {
  /** A registry with one package, named in the user's `.npmrc` with a token. */
  async function setUp({ needsToken }) {
    const [source, root] = [tempFolder(), repository({ "package.json": "{}", ".gitignore": "node_modules\n" })];
    write(source, {
      "package/package.json": '{"name":"@team/otter","version":"1.0.0"}',
      "package/index.js": "console.log('otter')",
    });
    execFileSync("tar", ["-czf", "otter.tgz", "package"], { cwd: source });
    const tokens = new Set();
    const { port } = await listen(
      ({ url, headers }, response) => {
        tokens.add(headers.authorization);
        if (needsToken && headers.authorization !== "Bearer HIDDEN") return response.writeHead(401).end("{}");
        if (url === "/otter.tgz") return response.end(readFileSync(join(source, "otter.tgz")));
        const version = {
          name: "@team/otter",
          version: "1.0.0",
          dist: { tarball: `http://${headers.host}/otter.tgz` },
        };
        response.end(JSON.stringify({ "dist-tags": { latest: "1.0.0" }, versions: { "1.0.0": version } }));
      },
      0,
      "127.0.0.1",
    );
    const { HOME, PATH } = process.env;
    const address = `//127.0.0.1:${port}/`;
    write(HOME, { ".npmrc": `@team:registry=http:${address}\n${address}:_authToken=HIDDEN\nsave-exact=true\n` });
    const { workspace, base } = await start(root);
    const { dir } = await workspace.lease(base);
    // Should the user's settings be lost, npm still asks no other server.
    const env = { HOME, PATH, npm_config_registry: `http:${address}elsewhere/` };
    const script = `cat ~/.npmrc $npm_config_userconfig; npm install --no-audit @team/otter && node -e 'require("@team/otter")'`;
    return { dir, tokens, install: (more) => shell(script, { cwd: dir, env, network: true, ...more }) };
  }

  it("follows the user's settings, and never sees their token", async () => {
    const { dir, tokens, install } = await setUp({ needsToken: false });
    const { output, exitCode } = await install();
    expect([exitCode, output]).toEqual([0, expect.stringMatching(/@team:registry=[\s\S]*otter\n$/)]);
    expect(JSON.parse(read(dir, "package.json")).dependencies).toEqual({ "@team/otter": "1.0.0" });
    expect([output.includes("HIDDEN"), [...tokens]]).toEqual([false, [undefined]]);
  });

  it("is refused by a private registry, unless credentials are allowed", async () => {
    const { install } = await setUp({ needsToken: true });
    expect(await install()).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("E401") });
    expect((await install({ credentials: true })).exitCode).toBe(0);
  });
});

describe("registry settings without credentials", () => {
  const maven = `<?xml version="1.0"?><settings xmlns="x"><!-- HIDDEN -->
    <servers><server><id>corp</id><password>HIDDEN</password></server></servers>
    <proxies><proxy><password>HIDDEN</password></proxy></proxies>
    <mirrors><mirror><id>corp</id><url>https://me:HIDDEN@repo.test/</url></mirror></mirrors>
    <profiles><profile><properties><sign>HIDDEN</sign></properties></profile></profiles></settings>`;

  it("for npm", () => {
    const secret = [
      "; _authToken=HIDDEN",
      "_auth=HIDDEN",
      "//r.test/:_password=HIDDEN",
      "r.test/:_authToken=HIDDEN",
      '"//r.test/:_auth"=HIDDEN',
      "key=HIDDEN",
      "otp=HIDDEN",
      "npmAuthToken=HIDDEN",
    ];
    const plain = [
      "registry = https://me:HIDDEN@r.test/ # HIDDEN",
      "@auth:registry=https://r.test/@auth/",
      "ignore-scripts=true",
    ];
    expect(publicNpmrc([...secret, ...plain].join("\r\n"))).toBe(
      "registry=https://r.test/\n@auth:registry=https://r.test/@auth/\nignore-scripts=true\n",
    );
  });

  it("for Maven", () => {
    expect(publicMavenSettings(maven)).toBe(
      "<settings><mirrors><mirror><id>corp</id><url>https://repo.test/</url></mirror></mirrors>\n" +
        "<profiles><profile></profile></profiles></settings>\n",
    );
  });

  describeWith("sandbox")("in the sandbox", () => {
    it("keep the path of a registry, which may be a token, only where there is a network", async () => {
      write(tempHome(), {
        ".npmrc": "@team:registry=https://npm.test/HIDDEN/team/\n",
        ".m2/settings.xml":
          "<mirrors><mirror><id>corp</id><url>https://repo.test/HIDDEN/maven</url></mirror></mirrors>",
      });
      const script = `cat "$npm_config_userconfig" "\${MAVEN_OPTS##*=}/.m2/settings.xml"`;
      const env = { HOME: process.env.HOME, PATH: process.env.PATH };
      expect((await shell(script, { env })).stdout).toMatch(
        /^@team:registry=https:\/\/npm\.test\/\n.*corp<\/id><url>https:\/\/repo\.test\/<\/url>/,
      );
      expect((await shell(script, { env, network: true })).stdout.match(/HIDDEN/g)).toHaveLength(2);
    });

    it("reach Maven, with its repository", async () => {
      write(tempHome(), { ".m2/settings.xml": maven, ".m2/repository/a.jar": "jar" });
      const script = `cat ~/.m2/settings.xml; cd "\${MAVEN_OPTS##*=}/.m2" && cat settings.xml repository/a.jar`;
      expect((await shell(script)).stdout).toBe(`${publicMavenSettings(maven)}jar`);
    });
  });
});
