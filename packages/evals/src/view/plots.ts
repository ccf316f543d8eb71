import type { Element } from "hast";
import { h, s } from "hastscript";
import type { ExperimentReport } from "../report/report.js";
import { dollarsIn, intervalText, percent, signed, stageTitle, whole } from "./format.js";
import { places } from "./tables.js";

const [width, height] = [440, 250];
const area = { left: 46, right: width - 32, top: 14, bottom: height - 42 };

/** An arm has a shape as well as a colour, so colour is never the only sign. */
const shapes = [
  "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
  "M-4.5-4.5h9v9h-9z",
  "M0-6l6 10.5h-12z",
  "M0-6l6 6-6 6-6-6z",
  "M0 6l6-10.5h-12z",
];
const colours = 6;

const round = (value: number): number => Math.round(value * 10) / 10;
const across = (share: number): number => round(area.left + share * (area.right - area.left));
const up = (share: number): number => round(area.bottom - share * (area.bottom - area.top));
const toneOf = (arm: number): string => `tone-${arm % colours}`;

function marker(arm: number, x: number, y: number): Element {
  return s("path", {
    class: `point ${toneOf(arm)}`,
    d: shapes[arm % shapes.length],
    transform: `translate(${x} ${y})`,
  });
}

const point = (to: string, label: string, ...marks: Element[]): Element =>
  s("a", { href: `#${to}`, "aria-label": label }, s("title", label), marks);
const label = (x: number, y: number, text: string, align = "middle"): Element =>
  s("text", { x, y, class: align }, text);
const rule = (x1: number, y1: number, x2: number, y2: number, kind = "rule"): Element =>
  s("line", { x1, y1, x2, y2, class: kind });

function plot(title: string, axis: string, ...content: (Element | Element[])[]): Element {
  const svg = { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": title };
  return h("figure", h("figcaption", title), s("svg", svg, content, label(across(0.5), height - 6, axis)));
}

const successAxis = (): Element[] =>
  [0, 0.25, 0.5, 0.75, 1].flatMap((share) => [
    rule(area.left, up(share), area.right, up(share)),
    label(area.left - 8, up(share) + 4, percent(share), "end"),
  ]);

function differencePlot({ arms, comparisons }: ExperimentReport): Element {
  const rows = comparisons.filter(({ measure }) => measure === "success");
  const x = (difference: number): number => across((difference + 1) / 2);
  const ticks = [-1, -0.5, 0, 0.5, 1].flatMap((tick) => [
    rule(x(tick), area.top, x(tick), area.bottom, tick === 0 ? "zero" : "rule"),
    label(x(tick), area.bottom + 16, signed("success", tick).replace(" points", "")),
  ]);
  const marks = rows.flatMap((one, row) => {
    const { arm, difference, interval, verdict } = one;
    if (difference === null) return [];
    const y = up(1 - (row + 0.5) / rows.length);
    const whisker = interval ? [rule(x(interval[0]), y, x(interval[1]), y, `trace ${toneOf(row + 1)}`)] : [];
    const words = `${arm}: ${signed("success", difference)}, ${interval ? `${intervalText(one)}, ` : ""}${verdict}`;
    const beside =
      rows.length <= 6
        ? [label(Math.min(area.right - 45, Math.max(area.left + 45, x(difference))), y - 12, verdict)]
        : [];
    return [point(places.pairs, words, ...whisker, marker(row + 1, x(difference), y)), ...beside];
  });
  return plot(`Success against ${arms[0]?.name}`, "Difference in points, with its interval", ticks, marks);
}

function curvePlot({ arms }: ExperimentReport): Element {
  const stages = arms[0]?.curve ?? [];
  // Arms are set a little apart, so that equal rates do not hide each other.
  const x = (stage: number, arm = (arms.length - 1) / 2): number =>
    round(across((stage + 0.5) / stages.length) + (arm - (arms.length - 1) / 2) * Math.min(8, 40 / arms.length));
  const lines = arms.flatMap(({ name, curve }, arm) => {
    const known = [...curve.entries()].filter(([, { successRate }]) => successRate !== null);
    const spots = known.map(([index, stage]) => ({ index, stage, x: x(index, arm), y: up(stage.successRate ?? 0) }));
    return [
      s("polyline", { class: `trace ${toneOf(arm)}`, points: spots.map((spot) => `${spot.x},${spot.y}`).join(" ") }),
      ...spots.map(({ index, stage, ...at }) =>
        point(
          places.stage(arm, index),
          `${name}, place ${stageTitle(stage)}: ${percent(stage.successRate)}`,
          marker(arm, at.x, at.y),
        ),
      ),
    ];
  });
  const ticks = stages.map((stage, index) => label(x(index), area.bottom + 16, stageTitle(stage)));
  return plot("Learning curve", "Place in the order of cases", successAxis(), ticks, lines);
}

function costPlot(report: ExperimentReport): Element | undefined {
  const { arms } = report;
  const measure = (["usd", "tokens"] as const).find((name) => arms.every((arm) => arm[name]));
  if (!measure) return undefined;
  const most = Math.max(...arms.map((arm) => arm[measure] ?? 0));
  const step =
    [1, 2, 2.5, 5, 10].map((lead) => lead * 10 ** Math.floor(Math.log10(most / 4))).find((size) => size * 4 >= most) ??
    most;
  const format = measure === "usd" ? dollarsIn(report, step) : whole;
  const ticks = [0, 1, 2, 3, 4].map((tick) => label(across(tick / 4), area.bottom + 16, format(tick * step)));
  const marks = arms.flatMap(({ name, successRate, [measure]: cost }, arm) => {
    const words = `${name}: ${percent(successRate)} for ${format(cost)}`;
    return successRate === null
      ? []
      : point(places.arm(arm), words, marker(arm, across((cost ?? 0) / step / 4), up(successRate)));
  });
  return plot(
    "Success and cost",
    `${measure === "usd" ? "USD" : "Tokens"} for each trial`,
    successAxis(),
    ticks,
    marks,
  );
}

export function plots(report: ExperimentReport): Element {
  const key = report.arms.map(({ name }, arm) =>
    h("li", s("svg", { viewBox: "-7 -7 14 14", "aria-hidden": "true" }, marker(arm, 0, 0)), name),
  );
  return h(
    "section",
    h("ul.key", { "aria-label": "Arms in the plots" }, key),
    h("div.plots", report.arms.length > 1 ? differencePlot(report) : undefined, curvePlot(report), costPlot(report)),
  );
}
