import { Parallel, Sequence, Task } from "@espalier/trellis-runtime";
import { numbersTo, task, worth } from "./work.mjs";

export function fanout(size) {
  const numbers = numbersTo(size);
  const sum = ({ output }) => numbers.reduce((total, number) => total + worth(output(`task-${number}`)), 0);
  const children = numbers.map((number) => Task({ id: `task-${number}`, run: () => task(number) }));
  return Sequence({ children: [Parallel({ children }), Task({ id: "answer", run: sum })] });
}

export function chain(size) {
  const link = (number) =>
    Task({ id: `task-${number}`, run: ({ output }) => task(number > 1 ? output(`task-${number - 1}`).number + 1 : 1) });
  const answer = Task({ id: "answer", run: ({ output }) => worth(output(`task-${size}`)) });
  return Sequence({ children: [numbersTo(size).map(link), answer] });
}

/** 100 scripted agents that report `size` lines of progress between them. */
export function chatter(size) {
  const generate = async ({ onProgress }) => {
    for (const line of numbersTo(size / 100)) onProgress(`Reading file ${line}`);
    return { text: "Done" };
  };
  const agent = { id: "chatter", generate };
  const children = numbersTo(100).map((number) => Task({ id: `task-${number}`, agent, children: "Talk" }));
  return Sequence({ children: [Parallel({ children }), Task({ id: "answer", run: () => size })] });
}
