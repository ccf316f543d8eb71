import type { InputField } from "../../src/wire.js";

type Form = Pick<FormData, "get">;

function jsonIn(text: string, name: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${name} is not JSON. ${(error as Error).message}`);
  }
}

function valueIn(form: Form, { name, kind }: InputField): unknown {
  const text = String(form.get(`input.${name}`) ?? "");
  if (kind === "boolean") return text !== "";
  if (text === "") return undefined;
  if (kind === "json") return jsonIn(text, name);
  return kind === "integer" || kind === "number" ? Number(text) : text;
}

/** An empty control leaves its field out, so that the workflow's own default holds. */
export function inputIn(form: Form, fields: readonly InputField[] | undefined): unknown {
  if (!fields) return jsonIn(String(form.get("input") || "{}"), "The input");
  return Object.fromEntries(fields.map((field) => [field.name, valueIn(form, field)]));
}

/** What is no number is sent as it was typed, so that the server names the field and the fix. */
export function budgetIn(form: Form): Record<string, number | string> {
  const typed = ["usd", "tokens", "minutes"].map((name) => [name, String(form.get(name) ?? "").trim()] as const);
  const given = typed.filter(([, text]) => text !== "");
  return Object.fromEntries(given.map(([name, text]) => [name, Number.isFinite(Number(text)) ? Number(text) : text]));
}
