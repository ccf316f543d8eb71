/** Databases, spreadsheets and git write a space for the T of an ISO 8601 time, and may shorten the zone. */
export const inIsoSpelling = (time: string): string =>
  time
    .trim()
    .replace(/^(\S{10}) (?=\d)/, "$1T")
    .replace(/(?<=T.*) ?([+-]\d\d):?(\d\d)?$/, (_, hours, minutes = "00") => `${hours}:${minutes}`);
