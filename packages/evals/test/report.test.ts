import { parse } from "csv-parse/sync";
import { expect, it } from "vitest";
import { csvTables, groupingToCsv, layOut, readExperiment, reportToCsv, reportToHtml } from "../src/index.js";
import { bench, casesNamed, cast } from "./harness.js";

it("keeps names as text in CSV and HTML, and says plainly what the data show", async () => {
  const { run, journal } = await bench();
  const ids = ["=cmd|' /C calc'!A0", "a;=1+1", "@SUM(1)", '"></table><script>alert(1)</script>'];
  const scorers = [{ name: "+length", score: ({ run }) => (run.input.arm === "baseline" ? 5 : 3) }];
  const arms = { baseline: {}, "=same": {}, learn: { memory: { bank: "-b", retain: "on-complete" } } };
  const { id } = await run({ agents: cast().agents, arms, scorers, cases: casesNamed(...ids) });
  const report = await readExperiment(journal, id, { by: ["bank"] });

  const files = [
    ...csvTables.map((table) => reportToCsv(report, table)),
    groupingToCsv(report.grouping, report.scorers),
  ];
  const cells = files.flatMap((text) => parse(text)).flat();
  expect(cells.filter((cell) => /^[=+@-]/.test(cell) && Number.isNaN(Number(cell)))).toEqual([]);
  expect(cells).toEqual(expect.arrayContaining([`'${ids[0]}`, "'=same", "'-b", "-2", "score: +length"]));
  expect(files[0]).toContain('"a;=1+1"');
  expect(parse(files[0], { columns: true })).toHaveLength(12);

  const html = reportToHtml(report);
  // Markup within a quoted attribute is text, so each tag is looked at without the values of its attributes.
  const tags = html.match(/<\w(?:"[^"]*"|[^">])*>/g).map((tag) => tag.replace(/"[^"]*"/g, ""));
  expect(tags.filter((tag) => /^<script| src=/.test(tag))).toEqual([]);
  expect(html).not.toMatch(/https?:/);
  const places = new Set(Array.from(html.matchAll(/ id="(.*?)"/g), ([, place]) => place));
  const links = Array.from(html.matchAll(/ href="#(.*?)"/g), ([, place]) => place);
  expect(links).toEqual(expect.arrayContaining(report.trials.map(({ runId }) => runId)));
  expect(links.filter((place) => !places.has(place))).toEqual([]);

  expect(layOut(report).findings).toEqual([
    expect.stringMatching(/^=same: no clear difference in success from baseline.*No clear difference in cost/),
    expect.stringMatching(/No interval can be given: it takes 3 repetitions where an arm learns/),
  ]);
  expect(report.comparisons[1]).toMatchObject({ scorer: "+length", difference: -2, verdict: "lower" });
});
