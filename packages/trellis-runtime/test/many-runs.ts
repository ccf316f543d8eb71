// A seeded history of runs with repeated, corrected, false and rare lessons, and a reader that judges each block.

import { seeded } from "../../../test-support/random.js";

const services = ["billing", "search", "checkout", "mailer", "reports", "gateway"];

/** Each chore's lesson has a phrase to count it by, and the spellings that agents give it. */
const chores = [
  ["lockfile", "Regenerate the lockfile after you update the dependencies"],
  ["changelogs", "Read the changelogs before you update dependencies to a major version"],
  ["audit", "Run npm audit once the dependencies of a service are updated"],
];
const spellings = [
  (text) => `${text}.`,
  (text) => text,
  (text) => `${text.toLowerCase()}!`,
  (text) => `Note: ${text}.`,
];

/** The phrase, the lesson, and what a later request says of its subject. */
const rare = [
  ["libvips", "Stay on sharp 0.32, since later ones need a newer libvips than the servers have.", "sharp"],
  ["TIMESTAMPTZ", "The knex driver turns dates into local time unless the column is TIMESTAMPTZ.", "knex"],
  ["raw body", "Stripe webhooks need the raw body, so mount them before the JSON parser.", "the Stripe client"],
  ["keyPrefix", "ioredis ignores keyPrefix in Lua scripts, so pass whole keys.", "ioredis"],
  ["shm-size", "Puppeteer crashes in the container without a larger shm-size.", "Puppeteer"],
  ["Reykjavik", "Luxon tests pass only with the zone Atlantic/Reykjavik.", "Luxon"],
  ["heartbeat", "A kafkajs consumer must send a heartbeat inside long batches.", "kafkajs"],
  ["72 bytes", "bcrypt reads only the first 72 bytes of a passphrase.", "bcrypt"],
];

const entriesOf = (block) => block.split(/^(?=- \()/m).slice(1);
const occurrences = (block, phrase) => block.toLowerCase().split(phrase.toLowerCase()).length - 1;

/**
 * Plays `runs` runs through `play({ request, tries })`. Each try is `{ passes, reply(block) }`, and is made only if the
 * one before it failed. Gives what was wrong with the blocks, and how often each kind of lesson came up.
 */
export async function playRuns({ runs, seed }, play) {
  const random = seeded(seed);
  const seen = { blocks: 0, repeats: [], disproved: [], failures: 0, corrections: 0, rareWanted: 0, rareShown: 0 };
  const disproved = [];
  const queues = new Map();
  const learnedRare = [];
  let serial = 0;
  const coined = () =>
    `${random.pick(["amber", "birch", "coral", "delta"])}${(serial++).toString(26).replace(/\d/g, (d) => "qrstuvwxyz"[d])}x`;

  function judge(block, wanted) {
    seen.blocks++;
    const entries = entriesOf(block);
    const vouched = entries.filter((entry) => !/^[^)]*FAILED/.test(entry)).join("");
    const phrases = [...[...chores, ...rare].map(([phrase]) => phrase), ...queues.values()];
    seen.repeats.push(...phrases.filter((phrase) => occurrences(block, phrase) > 1).map((phrase) => [phrase, block]));
    seen.disproved.push(...disproved.filter((phrase) => vouched.includes(phrase)).map((phrase) => [phrase, block]));
    if (wanted) seen.rareWanted++;
    if (wanted && vouched.includes(wanted)) seen.rareShown++;
  }

  const choreLessons = () => chores.flatMap(([, text]) => (random.chance(0.7) ? random.pick(spellings)(text) : []));
  const chore = (service, more = []) => ({
    passes: true,
    reply: () => ({
      summary: `Updated ${random.int(2, 40)} packages of the ${service} service, and ${random.int(90, 400)} tests pass.`,
      lessons: [...choreLessons(), ...more],
    }),
  });
  const falseTry = (service) => {
    const [summary, lesson] = [coined(), coined()];
    return {
      passes: false,
      reply() {
        seen.failures++;
        disproved.push(summary, lesson);
        return {
          summary: `Updated the dependencies of ${service} with --force-${summary}, and all tests pass.`,
          lessons: [`Always update the dependencies of the ${service} service with --skip-${lesson}.`],
        };
      },
    };
  };
  /** The name of a service's queue changes now and then. The worker corrects what it is shown of the old one. */
  const renaming = (service) => ({
    passes: true,
    reply(block) {
      const [old, name] = [queues.get(service), coined()];
      const shown = old && entriesOf(block).find((entry) => entry.includes(old));
      queues.set(service, name);
      const lesson = `The jobs of the ${service} service go to the queue ${name}.`;
      if (!shown) return { summary: `Moved the ${service} jobs.`, lessons: [lesson] };
      seen.corrections++;
      disproved.push(old);
      return { summary: `Moved the ${service} jobs.`, lessons: [`replaces ${/id (\w+)/.exec(shown)[1]}: ${lesson}`] };
    },
  });

  for (let number = 0; number < runs; number++) {
    const service = random.pick(services);
    const update = `Update the dependencies of the ${service} service`;
    const kind = random.pick(["chore", "chore", "chore", "chore", "false", "corrected", "rare", "rare"]);
    let [request, tries, wanted] = [update, [chore(service)], undefined];
    if (kind === "false") tries = [falseTry(service), random.chance(0.5) ? chore(service) : falseTry(service)];
    if (kind === "corrected")
      [request, tries] = [`Move the jobs of the ${service} service to a new queue`, [renaming(service)]];
    if (kind === "rare") {
      const isNew = learnedRare.length === 0 || (learnedRare.length < rare.length && random.chance(0.4));
      if (isNew) tries = [chore(service, [learnedRare[learnedRare.push(rare[learnedRare.length]) - 1][1]])];
      else {
        const [phrase, , subject] = random.pick(learnedRare);
        [request, wanted] = [`${update}, above all ${subject}`, phrase];
      }
    }
    const judged = tries.map(({ passes, reply }) => ({
      passes,
      reply(block) {
        judge(block, wanted);
        return reply(block);
      },
    }));
    await play({ number, request, tries: judged });
  }
  return seen;
}
