import { toJsxRuntime } from "hast-util-to-jsx-runtime";
import type { ComponentProps, MouseEvent, ReactNode } from "react";
import { Fragment, jsx, jsxs } from "react/jsx-runtime";
import type { ReportPage } from "../../src/routes/experiments.js";
import { hrefOf } from "../route.js";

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

/** A link of the report opens the run that it names, or else shows a place in the report. */
function Link({ href = "", ...props }: ComponentProps<"a"> & { "data-run"?: string }): ReactNode {
  const run = props["data-run"];
  if (run) return <a {...props} href={hrefOf({ run })} />;
  return <a {...props} href={href} onClick={(event) => reveal(event, href.slice(1))} />;
}

/** The same tables and plots as in the HTML file. */
export function Report({ view }: Pick<ReportPage, "view">): ReactNode {
  return (
    <>
      <link rel="stylesheet" href="api/experiments/style.css" precedence="report" />
      {toJsxRuntime(view, { Fragment, jsx, jsxs, components: { a: Link } })}
    </>
  );
}
