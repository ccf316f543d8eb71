const months = "january february march april may june july august september october november december".split(" ");
const day = String.raw`(\d{1,2})(?:st|nd|rd|th)?\b`;
const spokenDates = new RegExp(
  String.raw`\b(?:${day} (?:of )?)?(${months.join("|")})\b(?: ${day})?(?:,? (\d{4})\b)?`,
  "gi",
);
const isoDates = /\b(\d{4})-(\d\d)(?:-(\d\d))?(?!\d)/g;

/** No word of a text starts with "@", so these match only a timestamp. */
export const isDateTerm = (term: string): boolean => term.startsWith("@");

function termsOf(year: string | undefined, month: string, day: string | undefined): string[] {
  return [`@${month}`, year && `@${year}-${month}`, day && `@${month}-${day}`].filter((term) => term !== undefined);
}

/** The terms under which a memory is found by its date, in UTC. */
export function timestampTerms(timestamp: string): string[] {
  return termsOf(timestamp.slice(0, 4), timestamp.slice(5, 7), timestamp.slice(8, 10));
}

/** The terms of the dates that a text names, in ISO 8601 or in English. */
export function mentionedDateTerms(text: string): string[] {
  const iso = Array.from(text.matchAll(isoDates), ([, year, month = "", day]) => termsOf(year, month, day));
  const spoken = Array.from(text.matchAll(spokenDates), ([whole, dayBefore, name = "", dayAfter, year]) => {
    if (whole === "may" || whole === "march") return [];
    const month = String(months.indexOf(name.toLowerCase()) + 1).padStart(2, "0");
    return termsOf(year, month, (dayBefore ?? dayAfter)?.padStart(2, "0"));
  });
  return [...iso, ...spoken].flat();
}
