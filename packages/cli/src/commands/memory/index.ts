import { type Command, Option } from "commander";
import { collect, lazily, wholeNumber } from "../../options.js";

export function addMemoryCommands(program: Command): void {
  const memory = program.command("memory").description("read, edit and move what runs have learned");
  const anyBank = (usage: string, description: string): Command =>
    memory
      .command(usage)
      .description(description)
      .addOption(
        new Option("--store <kind>", "default: the one that runs use").choices(["sqlite", "postgres", "hindsight"]),
      );
  const oneBank = (usage: string, description: string): Command =>
    anyBank(usage, description).option("--bank <name>", "default: the one that runs write");
  const browse = () => import("./browse.js");
  const transfer = () => import("./transfer.js");

  anyBank("banks", "list the banks")
    .option("--json", "print JSON")
    .action(lazily(async () => (await browse()).banks));
  oneBank("list", "list a bank's memories, whatever their tags")
    .option("--history <id>", "list what one memory said before it was corrected")
    .option("--json", "print JSON")
    .action(lazily(async () => (await browse()).list));
  oneBank("recall <query>", "search as a task would")
    .option("--tag <tag>", "a tag that the reader holds; default: the config's", collect)
    .option("--max-tokens <n>", "default: the config's, or 2048", wholeNumber)
    .option("--block", "print the block that a task would get, primers included")
    .option("--json", "print JSON")
    .action(lazily(async () => (await browse()).recall));
  oneBank("add <text>", 'add a memory; "-" reads standard input')
    .option("--id <id>", "name it, or write over the memory with this id")
    .option("--replaces <id>", "correct this memory, which is then no longer recalled")
    .option("--tag <tag>", "a tag that readers must hold", collect)
    .action(lazily(async () => (await browse()).add));
  oneBank("suggest", "print the lessons that held most often, as lines for AGENTS.md")
    .option("--limit <n>", "the most lines to print (default: 10)", wholeNumber)
    .option("--tag <tag>", "a tag that the reader holds; default: the config's", collect)
    .option("--json", "print JSON, with the number of runs in which each held")
    .action(lazily(async () => (await import("./suggest.js")).suggest));
  oneBank("forget <id>", "remove a memory")
    .option("--primer", "remove the primer with this id instead")
    .action(lazily(async () => (await browse()).forget));
  oneBank("primer [id] [text]", 'list the primers, show one, or set its text; "-" reads standard input')
    .option("--tag <tag>", "a tag that readers must hold", collect)
    .option("--json", "print JSON")
    .action(lazily(async () => (await browse()).primer));
  oneBank("export", "print a bank as JSON Lines").action(lazily(async () => (await transfer()).exportBank));
  oneBank("import <file>", 'add the lines of an export; "-" reads standard input').action(
    lazily(async () => (await transfer()).importBank),
  );
}
