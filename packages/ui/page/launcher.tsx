import type { ReactNode } from "react";
import type { InputField, LaunchForm, Setup } from "../src/wire.js";
import { post, useAction } from "./api.js";
import { asText, spaced } from "./model/format.js";
import { budgetIn, inputIn } from "./model/launch-input.js";
import { BudgetFields, Field, Form, Problem } from "./parts.js";
import { go } from "./route.js";

const trellisLabels = new Map([
  ["prompt", "Prompt"],
  ["role", "Root role"],
  ["work", "Work"],
  ["maxTotalAuthorTurns", "Author turns"],
  ["maxAuthorGenerations", "Generations"],
  ["maxAuthorDepth", "Depth"],
]);

function Control({ field, trellis }: { field: InputField; trellis: boolean }): ReactNode {
  const { kind, required, choices = [], min, max, default: preset } = field;
  const name = `input.${field.name}`;
  const shared = { name, required, defaultValue: preset === undefined ? "" : asText(preset) };
  if (trellis && field.name === "prompt")
    return (
      <textarea name={name} required rows={5} placeholder="Fix the bug, review it independently, and prove it works" />
    );
  if (kind === "boolean") return <input name={name} type="checkbox" defaultChecked={preset === true} />;
  if (kind === "text") return <textarea {...shared} rows={2} />;
  if (kind === "json")
    return <textarea {...shared} defaultValue={JSON.stringify(preset)} rows={3} className="mono" placeholder="JSON" />;
  if (kind !== "choice")
    return <input {...shared} type="number" min={min} max={max} step={kind === "integer" ? 1 : "any"} />;
  return (
    <select {...shared}>
      {preset === undefined && <option value="">Not set</option>}
      {choices.map((choice) => (
        <option key={choice} value={choice}>
          {spaced(choice)}
        </option>
      ))}
    </select>
  );
}

export function Launcher({
  workflow,
  project,
  form: { fields, concurrency },
}: Setup & { form: LaunchForm }): ReactNode {
  const action = useAction();
  const trellis = workflow.view === "trellis";
  const isWide = ({ kind }: InputField): boolean => kind === "text" || kind === "json";
  // A control is made anew when its default changes, and the form then fills in what was typed.
  const control = (field: InputField): ReactNode => (
    <Field key={field.name} label={(trellis && trellisLabels.get(field.name)) || field.name} hint={field.description}>
      <Control key={JSON.stringify(field.default)} field={field} trellis={trellis} />
    </Field>
  );
  async function launch(form: FormData): Promise<void> {
    const { runId } = await post<{ runId: string }>("runs", {
      input: inputIn(form, fields),
      maxConcurrency: Number(form.get("maxConcurrency")),
      budget: budgetIn(form),
      approvePlans: form.has("approvePlans"),
    });
    go({ run: runId });
  }
  return (
    <Form action={action} submit={launch} keep={`launch:${workflow.name}`} className="panel stack loose">
      <div>
        <h2>New {workflow.name} run</h2>
        <p className="muted">{workflow.description}</p>
      </div>
      {fields ? (
        fields.filter(isWide).map(control)
      ) : (
        <Field label="Input, as JSON">
          <textarea name="input" rows={6} className="mono" defaultValue="{}" />
        </Field>
      )}
      <fieldset>
        <legend>Defaults for the next launch</legend>
        <div className="fields">
          {fields?.filter((field) => !isWide(field)).map(control)}
          <Field label="Concurrency">
            <input
              key={concurrency.default}
              name="maxConcurrency"
              type="number"
              required
              min={1}
              max={concurrency.max}
              defaultValue={concurrency.default}
            />
          </Field>
        </div>
      </fieldset>
      <fieldset>
        <legend>Budget for the next launch</legend>
        <BudgetFields unset={project.budget ?? {}} />
      </fieldset>
      <Problem>{action.error && `The launch was refused. ${action.error}`}</Problem>
      <div className="row end">
        {project.approvePlans !== undefined && (
          <label className="row grow choice">
            <input
              type="checkbox"
              key={String(project.approvePlans)}
              name="approvePlans"
              defaultChecked={project.approvePlans}
              disabled={project.approvePlans}
            />
            Wait for my approval before each plan runs{project.approvePlans && " (set by the config)"}
          </label>
        )}
        <button type="submit" className="primary">
          {action.busy ? "Launching…" : "Launch"}
        </button>
      </div>
    </Form>
  );
}
