const moment = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  hourCycle: "h23",
});
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

export const dateTime = (at: number | string): string => moment.format(new Date(at));
export const timeOfDay = (at: number): string => clock.format(at);
export const spaced = (code: string): string => code.replaceAll("_", " ");
export const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
export const joined = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join(" · ");

const colourCodes = new RegExp(`${"\u001b"}\\[[\\d;]*[A-Za-z]`, "g");

export const uncoloured = (text: string): string => text.replace(colourCodes, "");
