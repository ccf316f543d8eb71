import assert from "node:assert/strict";
import { oneLine, plain } from "../../packages/cli/src/display/terminal.js";
import { parseJson } from "../../packages/cli/src/input/json.js";
import { digestOf, learningFrom } from "../../packages/memory-core/src/learning/digest.js";
import { redact } from "../../packages/memory-core/src/learning/redact.js";
import { fitQuery } from "../../packages/memory-hindsight/src/query.js";
import { executedFiles } from "../../packages/trellis-runtime/src/trellis/check-scripts.js";
import { restoreManifest } from "../../packages/trellis-runtime/src/trellis/guarded-files.js";
import { publicMavenSettings, publicNpmrc } from "../../packages/workspace/src/sandbox/registry-settings.js";
import { withoutSecrets } from "../../packages/workspace/src/sandbox/secrets.js";
import { damaged, text } from "./inputs.js";

const keyWords = ["sk-", "eyJ", "Bearer ", "://", "@", "password", "token=", "-----BEGIN ", "PRIVATE KEY-----", "ghp_"];
const shellWords = ["sh ", "-c ", "cd a;", "npm test", "make ", "test:", "\n\t", "#", "&&", "(", "./check.sh", "$("];
const secret = "Zq7Xw9Lk2Mn4Pv6Rt8Ys";
const credentials = ["sk-?", "ghp_?", "Bearer ?", "https://me:?@host", "--token ?", 'password: "?"', "API_KEY=?"];
const scriptLines = ["# it's a comment", 'echo "a; b"', "echo it\\'s", "X='\"'", "", 'true && true # "', "echo a#b"];
const manifest = { scripts: { test: "sh run.sh", pretest: "make" }, workspaces: ["a"], name: "x" };

const inFiles = (files) => ({ paths: Object.keys(files), read: async (path) => files[path] ?? null });

export const textTargets = {
  redaction(random, size) {
    const around = () => text(random, keyWords, size / 4);
    const planted = random.pick(credentials).replace("?", secret);
    assert(!redact(`${around()}\n.\n${planted}\n${around()}`).includes(secret), planted);
    assert(!redact(`${around()}${secret}${around()}`, [secret.slice(0, 9), secret]).includes(secret.slice(9)));
  },

  digests(random, size) {
    const words = [...keyWords, "<memory_context>", "- (", "Goal: ", ". "];
    const json = damaged(random, { summary: "Done", lessons: ["a"], findings: ["b"], more: { a: 1 } }, { words, size });
    const learning = { goal: text(random, words, size), ...learningFrom(json) };
    const digest = digestOf(learning, { config: { bank: "b", tags: [] }, origin: {} });
    assert(!(digest?.text.length > 10_000));
  },

  "Hindsight's query"(random, size) {
    const tokenizer = { count: (part) => part.length, truncate: (part, most) => part.slice(0, Math.max(0, most)) };
    assert(fitQuery(text(random, ["word ", ". ", "。"], size), 450, tokenizer).length <= 450);
  },

  async "check scripts"(random, size) {
    const files = {
      "package.json": damaged(random, manifest, { words: shellWords, size, changes: 0.5 }),
      Makefile: text(random, shellWords, size),
      "run.sh": text(random, shellWords, size),
    };
    await executedFiles(["npm test", "make test", "sh run.sh"], inFiles(files));
    restoreManifest(JSON.stringify(manifest), files["package.json"]);

    const lines = () => Array.from({ length: random.int(0, 4) }, () => random.pick(scriptLines));
    const call = random.pick(["sh check.sh", "sh \\\n  check.sh", ". check.sh", "X=$(sh check.sh)", "sh 'check.sh'"]);
    const script = [...lines(), call, ...lines()].join("\n");
    const recipe = `test:\n${[...lines(), call].map((line) => (line ? `\t${line}` : "")).join("\n")}`;
    for (const check of ["sh run.sh", "make test"]) {
      const found = await executedFiles([check], inFiles({ "run.sh": script, Makefile: recipe }));
      assert(found.has("check.sh"), `${check} runs check.sh in ${JSON.stringify([script, recipe])}`);
    }
  },

  "registry settings and the environment"(random, size) {
    const words = ["registry=", "//", "@", ";", "<!--", "<servers>", "<mirrors>", "://a:", "?token="];
    const noise = text(random, words, size);
    assert(!publicNpmrc(`${noise}\n//host/:_authToken=${secret}\n`).includes(secret));
    publicMavenSettings(noise);
    withoutSecrets({ NAME: noise });
  },

  "typed JSON"(random, size) {
    const json = random.chance(0.5) ? damaged(random, manifest, { size }) : text(random, ["{", "[", "/*", "//"], size);
    let value = null;
    try {
      value = parseJson({ name: "input", text: json });
    } catch (error) {
      return assert.match(error.message, /^input, line \d+, column \d+: /);
    }
    if (!/\/[*/]|,\s*[\]}]/.test(json)) assert.deepEqual(value, JSON.parse(json));
  },

  "terminal text"(random, size) {
    const given = text(random, ["\x1b", "\x1b]", "\x9b", ";", "#", "\x07", "0;", "\u202e"], size);
    assert(!/(?![\n\t])[\p{Cc}\u202e]/u.test(plain(given)));
    assert(/^[^\n]{0,200}$/.test(oneLine(given)));
  },
};
