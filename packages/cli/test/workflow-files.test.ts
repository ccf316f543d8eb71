import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { writeFiles } from "../../../test-support/project.js";
import { setUp } from "./harness.js";

const head =
  'import { Branch, defineTool, defineWorkflow, Parallel, Task } from "@espalier/trellis-runtime";\nimport { z } from "zod";\n';
const echo = `${head}import { label } from "./label";
export default defineWorkflow({ name: "echo", input: z.object({ n: z.number(), text: z.string() }) }, ({ input }) => (
  <Task id="echo" run={() => ({ ...input, label })} />
));`;
const files = { "echo.tsx": echo, "label.ts": 'export const label: string = "mine";' };
const run = (...more) => ["workflow", "run", "echo.tsx", "--json", ...more];
const input = '{"n":1,"text":"é"}';
const output = { n: 1, text: "é", label: "mine" };

describe("a workflow file", () => {
  it.each(["module", "commonjs"])("runs in a %s project", async (type) => {
    const repo = setUp({
      files: {
        ...files,
        "package.json": JSON.stringify({ type }),
        "tsconfig.json": '{"compilerOptions":{"jsx":"react"}}',
      },
    });
    expect(JSON.parse((await repo.espalier(run("--input", input))).stdout).output).toEqual(output);
  });

  it("runs in a bare folder", async () => {
    const repo = setUp();
    const cwd = join(repo.base, "bare");
    writeFiles(cwd, files);
    expect(JSON.parse((await repo.espalier(run("--input", input), { cwd })).stdout).output).toEqual(output);
  });

  it.each([
    ["a syntax error", { "echo.tsx": `${head}\nconst a = <Task id="a";` }, /echo\.tsx:4:\d+.*Correct/s],
    ["a syntax error in an import", { "label.ts": "\nexport const = 1;" }, /label\.ts:2:\d+/],
    ["a missing package", { "label.ts": 'export { label } from "left-pad";' }, /left-pad.*npm install/s],
    ["a throw", { "label.ts": '\n\nthrow new Error("Boom");' }, /label\.ts:3:\d+.*Boom/s],
    [
      "no default export",
      { "echo.tsx": echo.replace("export default", "export const flow =") },
      /echo\.tsx has no workflow as its default export.*export default defineWorkflow/,
    ],
  ])("with %s exits 2 with the place and the fix", async (_, change, message) => {
    const { code, stderr } = await setUp({ files: { ...files, ...change } }).espalier(run("--input", input));
    expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
    expect(stderr).not.toContain("    at ");
  });
});

describe("the project's tsconfig", () => {
  const labelIn = async (repo) => {
    const { stdout, stderr } = await repo.espalier(run("--input", input));
    return stdout ? JSON.parse(stdout).output.label : stderr;
  };
  const mapped = { "echo.tsx": echo.replace("./label", "@/label"), "src/label.ts": files["label.ts"] };

  it("maps the imports of a workflow and of the config, as it stands at each load", async () => {
    const base = (folder) => `{ // shared\n "compilerOptions": { "paths": { "@/*": ["../${folder}/*"], } } }`;
    const repo = setUp({
      files: {
        ...mapped,
        "tsconfig.json": '{ "extends": "./configs/base.json" }',
        "configs/base.json": base("src"),
        "lib/label.ts": 'export const label = "moved";',
        "espalier.config.mjs": 'import { label } from "@/label";\nexport default { checks: [label] };',
      },
    });
    expect(await labelIn(repo)).toBe("mine");
    writeFiles(repo.cwd, { "configs/base.json": base("lib") });
    expect(await labelIn(repo)).toBe("moved");
  });

  it("gives baseUrl, and replaces neither the command's own modules nor code by declarations", async () => {
    const paths = { zod: ["other.ts"], "@espalier/*": ["other.ts"], dep: ["dep.d.ts"] };
    const repo = setUp({
      files: {
        "echo.tsx": echo.replace("./label", "words/label"),
        "src/words/label.ts": 'export { label } from "dep";',
        "src/other.ts": 'throw new Error("Not this one");',
        "src/dep.d.ts": "export declare const label: string;",
        "node_modules/dep/index.js": 'exports.label = "installed";',
        "tsconfig.json": JSON.stringify({ compilerOptions: { baseUrl: "src", paths } }),
      },
    });
    expect(await labelIn(repo)).toBe("installed");
  });

  it("stops only a file that needs it when it cannot be read", async () => {
    const broken = { "tsconfig.json": '{ "extends": "./generated/tsconfig.json" }' };
    expect(await labelIn(setUp({ files: { ...files, ...broken } }))).toBe("mine");
    expect(await labelIn(setUp({ files: { ...mapped, ...broken } }))).toMatch(
      /@\/label.*tsconfig\.json were not used.*generated/s,
    );
  });
});

describe("--input", () => {
  const saved = '\ufeff{\r\n  // as typed\r\n  "n": 1.0,\r\n  "text": "é",\r\n}\r\n';

  it.each([["in.json"], ["@in.json"], ["-"]])("takes %s", async (source) => {
    const { stdout } = await setUp({ files: { ...files, "in.json": saved } }).espalier(run("--input", source), {
      stdin: saved,
    });
    expect(JSON.parse(stdout).output).toEqual(output);
  });

  it.each([
    ['{"n": 1,\n "text" "a"}', /in\.json, line 2, column 9: a colon is missing/],
    ["{“n”: 1}", /straight double quotes/],
    ['{"n": 1, "n": 2}', /the key "n" is given twice/],
    ['{"n": 12345678901234567890}', /too large to be exact/],
    ['{"n": "1", "text": "a"}', /n: Invalid input: expected number/],
    ['{"n": 1}', /text: it is missing\. Give a value of the type string/],
    ['```json\n{"n": 1}\n```', /Markdown fence/],
    ['{"n": NaN}', /JSON has no NaN/],
    ["", /a value is missing/],
    [Buffer.from(`\ufeff${input}`, "utf16le"), /not UTF-8/],
    [null, /Cannot read in\.json/],
  ])("refuses %j", async (text, message) => {
    const repo = setUp({ files: { ...files, "in.json": text } });
    expect(await repo.espalier(run("--input", "in.json"))).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(message),
    });
  });
});

it("graph prints text, JSON and Mermaid, and runs nothing", async () => {
  const flow = `${head}const never = () => process.exit(9);
export default defineWorkflow({ name: "g" }, ({ input }) => (<>
  <Task id={input.prompt} run={never} />
  <Parallel>{({ output }) => output("a")}</Parallel>
  <Branch if={({ output }) => output("a")} then={<Task id="b" run={never} />} />
</>));`;
  const repo = setUp({ files: { "g.tsx": flow } });
  const graph = async (...more) => (await repo.espalier(["graph", "g.tsx", "--prompt", 'a"] <b>', ...more])).stdout;
  expect(await graph()).toBe(
    'g\n  a"] <b> (function)\n  Parallel\n    … (depends on the output of "a")\n  Branch (depends on outputs)\n    then\n      b (function)\n    else\n',
  );
  expect(JSON.parse(await graph("--json")).tasks.map(({ id }) => id)).toEqual(['a"] <b>', "b"]);
  expect(await graph("--format", "mermaid")).toMatch(
    /^flowchart TD\n.*\n {2}n2\["a#34;#93; #60;b#62; \(function\)"\]\n {2}n1 --> n2\n/,
  );
  expect((await repo.espalier(["graph", "trellis"])).stdout).toContain("trellis:author-0 (initial, sol)");
  expect(await repo.json("ps")).toEqual([]);
});

it("a tool's effect that kill -9 left in doubt is not repeated until the user decides", async () => {
  const flow = `${head}import { appendFileSync } from "node:fs";
const append = defineTool({ name: "append", description: "Appends", input: z.object({}), sideEffect: true, execute() {
  appendFileSync("effects.txt", "line\\n");
  process.kill(process.pid, "SIGKILL");
} });
const agent = { id: "a", generate: async ({ tools }) => ({ text: await tools.append.execute({}) }) };
export default defineWorkflow({ name: "t" }, () => <Task id="t" agent={agent} tools={[append]}>Go</Task>);`;
  const repo = setUp({ files: { "t.tsx": flow } });
  await repo.espalier(["workflow", "run", "t.tsx", "--run-id", "one"]);
  expect(await repo.espalier(["resume", "one"])).toMatchObject({
    code: 3,
    stdout: expect.stringContaining("resume one --unknown-effects happened"),
  });
  expect((await repo.espalier(["resume", "one", "--unknown-effects", "happened"])).code).toBe(0);
  expect(repo.read("effects.txt")).toBe("line\n");
});

it("a conflict's saved change is listed, with no resume to no purpose", async () => {
  const flow = `${head}import { writeFileSync } from "node:fs";
const edit = (id) => <Task id={id} edits run={async ({ workspace }) => writeFileSync((await workspace()) + "/sum.js", id)} />;
export default defineWorkflow({ name: "t" }, () => <Parallel>{["first", "second"].map(edit)}</Parallel>);`;
  const repo = setUp({ files: { "t.tsx": flow } });
  const { stdout } = await repo.espalier(["workflow", "run", "t.tsx"]);
  expect(stdout).not.toContain("espalier resume");
  const [, command] =
    /Files changed\n +modified +sum\.js.*Saved but not merged\n +second +sum\.js +espalier ([^\n]*)/s.exec(stdout);
  expect((await repo.espalier(command.split(" "))).stdout).toContain("+second");
});

it("an error thrown outside any task stops the run resumably", async () => {
  const flow = `${head}const careless = ({ signal }) => new Promise((_, reject) => { Promise.reject(new Error("Stray")); signal.onabort = reject; });
export default defineWorkflow({ name: "t" }, () => <Task id="a" run={careless} />);`;
  const ended = await setUp({ files: { "t.tsx": flow } }).espalier(["workflow", "run", "t.tsx", "--run-id", "one"]);
  expect(ended).toMatchObject({
    code: 130,
    stderr: expect.stringContaining("Stray"),
    stdout: expect.stringContaining("espalier resume one"),
  });
});
