// One line of the table: our figure, the other, their ratio and the verdict.

const figure = (value) => String(Number(value.toPrecision(3)));
export const seconds = (value) => `${figure(value)} s`;
export const kilobytes = (bytes) => `${figure(bytes / 1024)} KB`;
export const megabytes = (bytes) => `${figure(bytes / 1024 ** 2)} MB`;

function line(what, { ours, theirs, name, unit = seconds }, { target, met }) {
  const against = `${name} ${unit(theirs)}`;
  return [what, unit(ours), against, figure(ours / theirs), target, met ? "met" : "missed"];
}

/** `figures` are `ours`, `theirs`, the `name` of the other side and, unless they are seconds, their `unit`. */
export function atMost(times, what, figures) {
  return line(what, figures, { target: `≤ ${times}`, met: figures.ours <= times * figures.theirs });
}

export function fasterBy(times, what, figures) {
  const target = `≤ ${figure(1 / times)} (${times}x faster)`;
  return line(what, figures, { target, met: figures.ours * times <= figures.theirs });
}

export const tableRow = (cells) => `| ${cells.join(" | ")} |`;
export const tableHead = `${tableRow(["Row", "Measure", "Espalier", "Against", "Ratio", "Target", ""])}\n|---|---|---|---|---|---|---|`;
