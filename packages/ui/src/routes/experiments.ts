import {
  csvTables,
  groupFields,
  groupingView,
  groupRuns,
  listExperiments,
  readExperiment,
  reportStyle,
  reportToCsv,
  reportToHtml,
  reportView,
} from "@espalier/evals";
import type { Journal, RunStatus } from "@espalier/trellis-runtime";
import { Hono } from "hono";
import { z } from "zod";
import { checked } from "../requests.js";

export interface ExperimentList {
  experiments: Awaited<ReturnType<typeof listExperiments>>;
  /** What tasks can be grouped by. */
  fields: readonly string[];
}

export interface ReportPage {
  /** Absent for the ordinary runs. */
  status?: RunStatus;
  view: ReturnType<typeof reportView>;
}

const groupQuery = z.object({ by: z.enum(groupFields).optional() });
const fileQuery = groupQuery.extend({ format: z.enum(["html", "json", "csv"]), table: z.enum(csvTables).optional() });
const types = { html: "text/html", json: "application/json", csv: "text/csv" };

export function experimentRoutes(journal: Journal): Hono {
  return new Hono()
    .get("/", async (context) =>
      context.json({ experiments: await listExperiments(journal), fields: groupFields } satisfies ExperimentList),
    )
    .get("/style.css", (context) => context.body(reportStyle, 200, { "Content-Type": "text/css; charset=utf-8" }))
    .get("/ordinary", async (context) => {
      const { by = "role" } = checked(groupQuery, context.req.query());
      const page: ReportPage = { view: groupingView(await groupRuns(journal, { by: [by] })) };
      return context.json(page as object);
    })
    .get("/:id/view", async (context) => {
      const { by } = checked(groupQuery, context.req.query());
      const report = await readExperiment(journal, context.req.param("id"), { by: by && [by] });
      const page: ReportPage = { status: report.status, view: reportView(report) };
      return context.json(page as object);
    })
    .get("/:id/file", async (context) => {
      const { by, format, table } = checked(fileQuery, context.req.query());
      const report = await readExperiment(journal, context.req.param("id"), { by: by && [by] });
      const texts = {
        html: () => reportToHtml(report),
        json: () => JSON.stringify(report, null, 2),
        csv: () => reportToCsv(report, table),
      };
      return context.body(texts[format](), 200, {
        "Content-Type": `${types[format]}; charset=utf-8`,
        "Content-Disposition": `attachment; filename="${encodeURIComponent(report.id)}.${format}"`,
      });
    });
}
