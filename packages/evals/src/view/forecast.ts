// A forecast as words and a table.

import { compact, count } from "@espalier/trellis-runtime/projection";
import type { LikelyCost } from "../forecast/cost.js";
import type { Forecast } from "../forecast/forecast.js";
import type { Power } from "../forecast/power.js";
import { fewestUnits } from "../report/statistics.js";
import { dollarsFor, type Format, percent } from "./format.js";
import type { Table } from "./tables.js";

export interface ForecastLayout {
  summary: string;
  arms: Table;
  /** The likely cost, and then the power. */
  paragraphs: string[];
}

const restsOn: Record<LikelyCost["basis"], string> = {
  trials: "earlier trials of this arm",
  calls: "this project's earlier calls",
  assumed: "calls of an assumed size",
};

const doubts: Record<LikelyCost["basis"], string> = {
  trials: "Harder cases than those of the earlier trials will cost more.",
  calls: "How many calls a trial makes is assumed, so this is rough.",
  assumed: "Too few calls here have been measured, so this may be off by several times. A few trials would measure it.",
};

function costText({ usd, tokens, basis }: Forecast, dollars: Format): string {
  const unpriced = usd === null ? " Not every agent has a known price, so there is no figure in dollars." : "";
  return `Likely cost: about ${usd === null ? "" : `${dollars(usd)}, for `}${compact(tokens)} tokens.${unpriced} ${doubts[basis]}`;
}

function powerText(
  { learning, chances, successGap, costRatio, casesNeeded }: Power,
  { cases, repetitions }: Forecast,
): string {
  const lead = learning ? "Power where an arm learns" : "Power";
  if (cases < fewestUnits || (learning && repetitions < fewestUnits))
    return `${lead}: none. An interval takes ${fewestUnits} cases${learning ? ` and ${fewestUnits} repetitions` : ""}.`;
  const gaps = chances.map(({ gap, chance }) => `${percent(chance)} for ${gap * 100} points`).join(", ");
  const found = [
    ...(successGap === null ? [] : [`a gap in success of ${Math.round(successGap * 100)} points`]),
    ...(costRatio === null ? [] : [`that a solved case costs ${costRatio.toFixed(1)} times as much`]),
  ];
  const reach =
    found.length > 0 ? `Four times in five it shows ${found.join(", or ")}.` : "It shows no difference reliably.";
  const more = casesNeeded
    ? `A gap of 20 points would take ${count(casesNeeded, "case")}.`
    : "A gap of 20 points would take more repetitions.";
  return `${lead}: the chance that it shows a true gap in success between two arms is ${gaps}. ${reach} ${more}`;
}

export function layOutForecast(forecast: Forecast): ForecastLayout {
  const { arms, cases, repetitions, trials, power } = forecast;
  const dollars = dollarsFor(arms.map(({ usd }) => usd));
  const design = [count(arms.length, "arm"), count(cases, "case"), count(repetitions, "repetition")].join(" × ");
  return {
    summary: `${count(trials, "trial")} (${design}).`,
    arms: {
      title: "Likely cost of one trial",
      head: ["Arm", "USD", "Tokens", "Rests on"],
      rows: arms.map(({ name, usd, tokens, basis }) =>
        [name, dollars(usd), compact(tokens), restsOn[basis]].map((text) => ({ text })),
      ),
    },
    paragraphs: [costText(forecast, dollars), ...power.map((one) => powerText(one, forecast))],
  };
}
