import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { scratch } from "../../../test-support/project.js";
import { readCases } from "../src/index.js";

function read(name, content) {
  const dir = scratch();
  writeFileSync(join(dir, name), content);
  return readCases(name, dir);
}

const expected = [
  { id: "007", prompt: 'Fix "sum", then;\ntest it', revision: "012e345", checks: ["npm test", "true"], meta: {} },
  { id: "é", prompt: "=1+1", checks: [], meta: {} },
];
const jsonl = `${expected.map((one) => JSON.stringify(one)).join("\n")}\n`;
const csv = 'id,prompt,revision,checks\n007,"Fix ""sum"", then;\ntest it",012e345,"npm test\ntrue"\né,=1+1,,\n';
const yaml = `- id: 007
  prompt: |
    Fix "sum", then;
    test it
  revision: 012e345
  checks: [npm test, true]
- id: é
  prompt: =1+1
  revision:
`;
const windows = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;
const delimited = (mark) => csv.replace(/"(?:[^"]|"")*"|,/g, (part) => (part === "," ? mark : part));

it.each([
  ["plain.jsonl", jsonl],
  ["windows.jsonl", windows(`\n${jsonl}\n  \n`)],
  ["array.json", JSON.stringify(expected, null, "\t")],
  ["plain.csv", csv],
  ["WINDOWS.CSV", windows(csv)],
  ["decomposed.csv", csv.normalize("NFD")],
  ["semicolons.csv", `sep=;\n${delimited(";")}`],
  ["tabs.tsv", delimited("\t")],
  ["spreadsheet.csv", `Our cases,,,\n,,,\n${csv.replace("id,prompt", "ID, Prompt ")},,,\n`],
  ["json-checks.csv", csv.replace('"npm test\ntrue"', '"[""npm test"", ""true""]"')],
  ["plain.yaml", yaml],
  ["windows.yml", windows(`---\ncases:\n${yaml}`)],
])("%s gives the same cases", async (name, content) => {
  expect(await read(name, content)).toEqual(expected);
});

it("numbers the cases, keeps meta, and finds hidden files beside the case file", async () => {
  const [one] = await read("a.csv", 'prompt,hidden,Meta.Area,checks\nGo,tests/a,cart,"[ ""$A"" = b ]"\n');
  const hidden = expect.stringMatching(/espalier-test-\w+\/tests\/a$/);
  expect(one).toEqual({ id: "case-1", prompt: "Go", hidden, meta: { Area: "cart" }, checks: ['[ "$A" = b ]'] });
  expect(await read("a.csv", "prompt,Notes\nGo,flaky")).toMatchObject([{ meta: { notes: "flaky" } }]);
  expect(await read("a.yaml", "- { prompt: Go, meta: { points: 3 } }")).toMatchObject([{ meta: { points: 3 } }]);
});

it.each([
  ["a.jsonl", '{"prompt":"a"}\n{"prompt":', /line 2 is not JSON/],
  ["a.jsonl", '{"prompt":"a","check":"x"}', /a\.jsonl:1 .*"check".*Known keys: id, prompt, revision, checks/s],
  ["a.jsonl", '{"id":1,"prompt":"a"}\n\n{"id":"1","prompt":"b"}', /a\.jsonl:1 and a\.jsonl:3 both have the id "1"/],
  ["a.csv", "prompt,commit\na,b", /"commit" is no field.*meta\.commit/],
  ["a.csv", "prompt,checks\na,npm\u00a0test", /no-break space/],
  ["a.jsonl", '{"prompt":"a","checks":{"report":"*.xml"}}', /checks.*run: expected some text/s],
  ["a.csv", "id,task\n1,a", /no row names a "prompt" column/],
  ["a.csv", 'id,prompt\n1,"two\nlines"\n2,Fix a, then b', /line 4 do not match.*quote a cell/],
  ["a.csv", 'id,prompt\n1,Say "hi"', /double the "/],
  ["a.csv", "id,prompt\n1,\n", /a\.csv:2 .*prompt/s],
  ["a.csv", "prompt,checks,checks\na,b,c", /two columns are named "checks"/],
  ["a.csv", Buffer.from("prompt\ncafé", "latin1"), /Save it as UTF-8/],
  ["a.csv", Buffer.from("\ufeffprompt\na", "utf16le"), /Save it as UTF-8/],
  ["a.yaml", "- prompt: Fix: this", /line 1.*quote a text/],
  ["a.yaml", "- id: a\n\tprompt: b", /spaces, not tabs/],
  ["a.yaml", "- prompt: ok\n- prompt: Fix bug #12 in the cart", /line 2.*#12 in the cart.*Quote/],
  ["a.yaml", "- prompt: a\n- id: b", /a\.yaml:2 .*prompt/s],
  ["a.yaml", "# none yet", /has no case/],
  ["a.xlsx", "", /must end in one of/],
])("refuses %s with %j, and names the cause", async (name, content, message) => {
  await expect(read(name, content)).rejects.toThrow(message);
});

it.each([
  ["a.yaml", "- prompt: Go\n  checks: { run: make check, report: out/*.xml }"],
  ["a.csv", 'prompt,checks\nGo,"[{""run"": ""make check"", ""report"": ""out/*.xml""}]"'],
])("reads a check with its report from %s", async (name, text) => {
  expect((await read(name, text))[0].checks).toEqual([{ run: "make check", report: "out/*.xml" }]);
});

it("reads times as UTC, and refuses a time or a fix that it cannot use", async () => {
  const times = [
    "2026-01-31",
    "2026-01-31T14:05:00",
    "2026-01-31T14:05:00+02:00",
    "2026-01-31 14:05:00 +0100",
    "2026-01-31 14:05",
  ];
  const cases = await read("a.csv", `prompt,time\n${times.map((time) => `Go,${time}`).join("\n")}`);
  expect(cases.map(({ time }) => time)).toEqual(
    ["00:00", "14:05", "12:05", "13:05", "14:05"].map((at) => `2026-01-31T${at}:00.000Z`),
  );
  await expect(readCases([{ prompt: "Go", time: "31/1/26" }])).rejects.toThrow(/time: expected a date such as/);
  const fix = { commit: "a".repeat(40), tests: ["adds"] };
  await expect(readCases([{ prompt: "Go", fix }])).rejects.toThrow(/needs the revision before that, and checks/);
});
