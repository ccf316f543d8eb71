// What can come next on a command line. It reads only the commander program, so a new command needs no change here.

import type { Command, Option } from "commander";

export interface Candidate {
  word: string;
  description?: string;
}

/** `from` names where more candidates are: the project's runs, or the shell's own file names. */
export interface Expected {
  prefix: string;
  candidates: Candidate[];
  from?: "runs" | "files";
}

/** By the name of an argument, or of an option's value. */
const sources: Record<string, Expected["from"]> = {
  run: "runs",
  file: "files",
  path: "files",
  json: "files",
  workflow: "files",
};

function expectValue(prefix: string, name: string, choices: readonly string[] = []): Expected {
  const words = name === "workflow" ? ["trellis"] : choices;
  return { prefix, candidates: words.map((word) => ({ word })), from: sources[name] };
}

const expectValueOf = (prefix: string, { flags, argChoices }: Option): Expected =>
  expectValue(prefix, /[<[]([\w-]+)/.exec(flags)?.[1] ?? "", argChoices);

function expectOption(prefix: string, command: Command): Expected {
  const options = command.createHelp().visibleOptions(command);
  return { prefix, candidates: options.flatMap(({ long, description }) => (long ? { word: long, description } : [])) };
}

/** Zsh and fish give `--option=value` as one word, and bash as three, or as two while the value is empty. */
function withoutEquals(words: readonly string[]): string[] {
  return words.flatMap((word, at) => {
    if (word === "=" && words[at - 1]?.startsWith("--")) return at === words.length - 1 ? "" : [];
    return /^(--[^=]+)=(.*)$/s.exec(word)?.slice(1) ?? word;
  });
}

/** `typed` are the words after the program's name. The last is the one under the cursor, and may be empty. */
export function expectedAfter(program: Command, typed: readonly string[]): Expected {
  const words = withoutEquals(typed);
  const prefix = words.pop() ?? "";
  let [command, position, takesOptions] = [program, 0, true];
  let awaitingValue: Option | undefined;
  for (const word of words) {
    const below = position === 0 && command.commands.find((inner) => inner.name() === word);
    if (awaitingValue) awaitingValue = undefined;
    else if (takesOptions && word === "--") takesOptions = false;
    else if (takesOptions && /^-./.test(word))
      awaitingValue = command.options.find(({ long, short, required }) => required && [long, short].includes(word));
    else if (below) command = below;
    else if (word !== "help" || command.commands.length === 0) position++;
  }
  if (awaitingValue) return expectValueOf(prefix, awaitingValue);
  if (takesOptions && prefix.startsWith("-")) return expectOption(prefix, command);
  const commands = position === 0 ? command.createHelp().visibleCommands(command) : [];
  if (commands.length > 0)
    return { prefix, candidates: commands.map((inner) => ({ word: inner.name(), description: inner.description() })) };
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[position] ?? (last?.variadic ? last : undefined);
  return argument ? expectValue(prefix, argument.name(), argument.argChoices) : expectOption(prefix, command);
}
