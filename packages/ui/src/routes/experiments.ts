import {
  askedTableToCsv,
  csvTables,
  type ExperimentReport,
  groupFields,
  groupingToCsv,
  groupingToHtml,
  groupingView,
  listExperiments,
  readExperiment,
  reportStyle,
  reportToCsv,
  reportToHtml,
  reportView,
  runGrouper,
} from "@espalier/evals";
import type { Journal, RunStatus } from "@espalier/trellis-runtime";
import { type Context, Hono } from "hono";
import { z } from "zod";
import { checked } from "../requests.js";

export interface ExperimentList {
  experiments: Awaited<ReturnType<typeof listExperiments>>;
  /** What tasks can be grouped by. */
  fields: readonly string[];
}

export interface ReportPage {
  /** This and `arms` are absent for the ordinary runs. */
  status?: RunStatus;
  arms?: string[];
  view: ReturnType<typeof reportView>;
}

const viewQuery = z.object({
  by: z.enum(groupFields).optional(),
  arm: z.string().optional(),
  against: z.string().optional(),
});
const formatQuery = z.object({
  format: z.enum(["html", "json", "csv"]),
  table: z.enum([...csvTables, "groups", "compared"]).optional(),
});
type Table = z.output<typeof formatQuery>["table"];
const types = { html: "text/html", json: "application/json", csv: "text/csv" };

interface Saved {
  name: string;
  json: unknown;
  html(): string;
  csv(table: Table): string;
}

function tableToCsv(report: ExperimentReport, table: Table): string {
  if (table === "compared") return askedTableToCsv({ ...report, grouping: undefined });
  return table && table !== "groups" ? reportToCsv(report, table) : askedTableToCsv(report);
}

function download(context: Context, { name, json, html, csv }: Saved): Response {
  const { format, table } = checked(formatQuery, context.req.query());
  const text = format === "json" ? JSON.stringify(json, null, 2) : format === "html" ? html() : csv(table);
  return context.body(text, 200, {
    "Content-Type": `${types[format]}; charset=utf-8`,
    "Content-Disposition": `attachment; filename="${encodeURIComponent(table ? `${name}-${table}` : name)}.${format}"`,
  });
}

export function experimentRoutes(journal: Journal): Hono {
  const groupRuns = runGrouper(journal);
  const ordinary = (context: Context) => groupRuns([checked(viewQuery, context.req.query()).by ?? "role"]);
  const reportOn = (id: string, context: Context) => {
    const { by, arm, against } = checked(viewQuery, context.req.query());
    return readExperiment(journal, id, { by: by && [by], compare: arm && against ? [arm, against] : undefined });
  };
  return new Hono()
    .get("/", async (context) =>
      context.json({ experiments: await listExperiments(journal), fields: groupFields } satisfies ExperimentList),
    )
    .get("/style.css", (context) => context.body(reportStyle, 200, { "Content-Type": "text/css; charset=utf-8" }))
    .get("/ordinary", async (context) => {
      const page: ReportPage = { view: groupingView(await ordinary(context)) };
      return context.json(page as object);
    })
    .get("/ordinary-file", async (context) => {
      const grouping = await ordinary(context);
      return download(context, {
        name: "ordinary-runs",
        json: grouping,
        html: () => groupingToHtml(grouping),
        csv: () => groupingToCsv(grouping, [], { withTotal: true }),
      });
    })
    .get("/:id/view", async (context) => {
      const report = await reportOn(context.req.param("id"), context);
      const page: ReportPage = {
        status: report.status,
        arms: report.arms.map(({ name }) => name),
        view: reportView(report),
      };
      return context.json(page as object);
    })
    .get("/:id/file", async (context) => {
      const report = await reportOn(context.req.param("id"), context);
      return download(context, {
        name: report.id,
        json: report,
        html: () => reportToHtml(report),
        csv: (table) => tableToCsv(report, table),
      });
    });
}
