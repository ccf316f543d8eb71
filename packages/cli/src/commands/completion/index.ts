import { Argument, type Command } from "commander";
import { lazily } from "../../options.js";

export function addCompletionCommands(program: Command): void {
  program
    .command("completion")
    .description("print the script that completes commands, options and run ids in a shell")
    .addArgument(new Argument("<shell>").choices(["bash", "zsh", "fish"]))
    .action(lazily(async () => (await import("./scripts.js")).printScript));
  program
    .command("complete-words", { hidden: true })
    .argument("[words...]")
    .action(lazily(async () => (await import("./complete.js")).completeWords(program)));
}
