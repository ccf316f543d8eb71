import { toJsxRuntime } from "hast-util-to-jsx-runtime";
import { type ComponentProps, createContext, type MouseEvent, type ReactNode, use, useMemo } from "react";
import { Fragment, jsx, jsxs } from "react/jsx-runtime";
import type { ReportPage } from "../../src/routes/experiments.js";
import { useKept } from "../kept.js";
import { hrefOf } from "../route.js";

interface ReportProps extends Pick<ReportPage, "view"> {
  /** Tells it from other reports, so that each keeps its own open lists. */
  name: string;
  /** Where one of its tables is saved from. */
  csvOf(table: string): string;
}

const Shown = createContext<Omit<ReportProps, "view">>({ name: "", csvOf: String });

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

function Title({ children, "data-table": table }: ComponentProps<"h2"> & { "data-table"?: string }): ReactNode {
  const { csvOf } = use(Shown);
  return (
    <div className="table-title">
      <h2>{children}</h2>
      {table && (
        <a href={csvOf(table)} download aria-label={`Save as CSV: ${children}`}>
          Save as CSV
        </a>
      )}
    </div>
  );
}

function KeptFold({ children, "data-fold": fold }: ComponentProps<"details"> & { "data-fold"?: string }): ReactNode {
  const [open, setOpen] = useKept(`fold:${use(Shown).name}:${fold}`, false, "browser");
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open || undefined)}>
      {children}
    </details>
  );
}

const components = { a: Link, h2: Title, details: KeptFold };

/** The same tables and plots as in the HTML file. */
export function Report({ view, ...shown }: ReportProps): ReactNode {
  const content = useMemo(() => toJsxRuntime(view, { Fragment, jsx, jsxs, components }), [view]);
  return (
    <Shown value={shown}>
      <link rel="stylesheet" href="api/experiments/style.css" precedence="report" />
      {content}
    </Shown>
  );
}
