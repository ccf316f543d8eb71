// The work that every contestant does. A program is called as `PROGRAM SHAPE SIZE`, in an empty folder.

export const concurrency = 16;
export const resultBytes = 1024;

const filler = Array.from({ length: resultBytes }, (_, index) => "etaoin shrdlu"[(index * index) % 13]).join("");
let calls = 0;

/** The whole of a task: it gives its number and 1 KB of text. */
export function task(number) {
  calls++;
  return { number, text: `${number} ${filler}`.slice(0, resultBytes) };
}

/** What a fan-out adds up from each result, and what a chain reads from its last. */
export const worth = ({ number, text }) => number + text.length;

export const numbersTo = (size) => Array.from({ length: size }, (_, index) => index + 1);

/** Calls `work` for each number, in order and `concurrency` at a time, and adds up the results. */
export async function sumInPool(size, work) {
  let [started, total] = [0, 0];
  const worker = async () => {
    while (started < size) {
      const result = await work(++started);
      total += worth(result);
    }
  };
  await Promise.all(numbersTo(concurrency).map(worker));
  return total;
}

/** The workers of a Trellis come in programs of at most 128, each a sequence of parallels of 32. */
export function programsFor(workers) {
  const inGroups = (items, size) =>
    numbersTo(Math.ceil(items.length / size)).map((group) => items.slice((group - 1) * size, group * size));
  return inGroups(inGroups(numbersTo(workers), 32), 4);
}

/** What a contestant that did all the work prints. The answer of a Trellis is its count of complete workers. */
export function expected(shape, size) {
  const answers = {
    chain: size + resultBytes,
    fanout: (size * (size + 1)) / 2 + size * resultBytes,
    trellis: size,
    chatter: size,
  };
  return { calls: size, answer: answers[shape] };
}

export const callsSoFar = () => calls;

/** Runs the shape that the command line names, and prints the proof of it. */
export async function perform(shapes) {
  const [shape, size] = process.argv.slice(2);
  const answer = await shapes[shape].call(undefined, Number(size));
  console.log(JSON.stringify({ calls, answer, peakBytes: process.resourceUsage().maxRSS * 1024 }));
}
