import type { Element } from "hast";
import { toHtml } from "hast-util-to-html";
import { h } from "hastscript";
import type { Grouping } from "../report/groups.js";
import type { ExperimentReport } from "../report/report.js";
import { groupingView, reportView } from "./page.js";
import { reportStyle } from "./style.js";

const pageStyle = `
:root { color-scheme: light dark; }
body { max-width: 1120px; margin: 32px auto; padding: 0 20px; background: light-dark(#f6f7f5, #111412); font: 14px/1.45 system-ui, sans-serif; }
h1 { margin: 0 0 4px; font-size: 20px; overflow-wrap: anywhere; }`;

function document(title: string, content: Element): string {
  const head = h("head", [
    h("meta", { charset: "utf-8" }),
    h("meta", { name: "viewport", content: "width=device-width, initial-scale=1" }),
    h("meta", { "http-equiv": "Content-Security-Policy", content: "default-src 'none'; style-src 'unsafe-inline'" }),
    h("title", title),
    h("style", pageStyle, reportStyle),
  ]);
  const [inspect, diff] = [h("code", "espalier inspect RUN"), h("code", "espalier diff RUN")];
  const hint = h("p", "To see a run's prompts and changes: ", inspect, " and ", diff, ".");
  const body = h("body", h("main", h("h1", title), content, hint));
  return `${toHtml([{ type: "doctype" }, h("html", { lang: "en" }, head, body)])}\n`;
}

/** One file, with its plots, that runs no script and loads nothing. */
export function reportToHtml(report: ExperimentReport): string {
  return document(`Experiment ${report.id}`, reportView(report));
}

export function groupingToHtml(grouping: Grouping): string {
  return document("Ordinary runs", groupingView(grouping));
}
