import type { ViewNode } from "@espalier/evals";
import { createElement, type MouseEvent, type ReactNode } from "react";
import { hrefOf } from "../route.js";

const reactNames: Record<string, string> = { class: "className", tabindex: "tabIndex" };

/** The address holds the page's route, so a link to a place in the report must leave it alone. */
function reveal(event: MouseEvent, id: string): void {
  event.preventDefault();
  const place = document.getElementById(id);
  if (!place) return;
  place.closest("details")?.setAttribute("open", "");
  place.tabIndex = -1;
  place.focus({ preventScroll: true });
  place.scrollIntoView({ block: "start" });
}

function draw(node: ViewNode): ReactNode {
  if (typeof node === "string") return node;
  const { tag, attributes, children } = node;
  const props = Object.fromEntries(
    Object.entries(attributes).map(([name, value]) => [reactNames[name] ?? name, value]),
  );
  const { href, "data-run": run } = attributes;
  const link = run
    ? { href: hrefOf({ run: String(run) }) }
    : href && { onClick: (event: MouseEvent) => reveal(event, String(href).slice(1)) };
  return createElement<object>(tag, { ...props, ...(link || {}) }, ...children.map(draw));
}

/** The same tables and plots as in the HTML file. */
export function Report({ view }: { view: ViewNode }): ReactNode {
  return (
    <>
      <link rel="stylesheet" href="api/experiments/style.css" precedence="report" />
      {draw(view)}
    </>
  );
}
