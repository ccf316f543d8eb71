import type { Grouping } from "../report/groups.js";
import type { ExperimentReport } from "../report/report.js";
import type { ViewNode } from "./nodes.js";
import { groupingView, reportView } from "./page.js";
import { reportStyle } from "./style.js";

const escaped = (text: string): string => text.replace(/[&<>"]/g, (char) => `&#${char.charCodeAt(0)};`);

function markup(node: ViewNode): string {
  if (typeof node === "string") return escaped(node);
  const attributes = Object.entries(node.attributes).map(([name, value]) => ` ${name}="${escaped(String(value))}"`);
  return `<${node.tag}${attributes.join("")}>${node.children.map(markup).join("")}</${node.tag}>`;
}

function document(title: string, content: ViewNode): string {
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${escaped(title)}</title>
<style>
:root { color-scheme: light dark; }
body { max-width: 1120px; margin: 32px auto; padding: 0 20px; background: light-dark(#f6f7f5, #111412); font: 14px/1.45 system-ui, sans-serif; }
h1 { margin: 0 0 4px; font-size: 20px; overflow-wrap: anywhere; }
${reportStyle}</style>
<main>
<h1>${escaped(title)}</h1>
${markup(content)}
<p>To see a run's prompts and changes: <code>espalier inspect RUN</code> and <code>espalier diff RUN</code>.</p>
</main>
</html>
`;
}

/** One file, with its plots, that runs no script and loads nothing. */
export function reportToHtml(report: ExperimentReport): string {
  return document(`Experiment ${report.id}`, reportView(report));
}

export function groupingToHtml(grouping: Grouping): string {
  return document("Ordinary runs", groupingView(grouping));
}
