const parts: Intl.DateTimeFormatOptions = {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  hourCycle: "h23",
};
const thisYear = new Intl.DateTimeFormat(undefined, parts);
const otherYear = new Intl.DateTimeFormat(undefined, { ...parts, year: "numeric" });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** A date of another year than the present one names its year. */
export function dateTime(at: number | string): string {
  const date = new Date(at);
  return (date.getFullYear() === new Date().getFullYear() ? thisYear : otherYear).format(date);
}

export const timeOfDay = (at: number): string => clock.format(at);
export const spaced = (code: string): string => code.replaceAll("_", " ");
export const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
export const joined = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join(" · ");

const colourCodes = new RegExp(`${"\u001b"}\\[[\\d;]*[A-Za-z]`, "g");

export const uncoloured = (text: string): string => text.replace(colourCodes, "");

/** The first `most` characters, with an ellipsis if there were more. */
export const startOf = (text: string, most: number): string => (text.length > most ? `${text.slice(0, most)}…` : text);
