/** A command that cannot do what was asked. The message names the cause and the fix. */
export class CommandError extends Error {
  override readonly name = "CommandError";

  /** 2 for wrong usage or config, 130 for an interruption, 1 for anything else. */
  constructor(
    message: string,
    readonly exitCode: 1 | 2 | 130 = 2,
  ) {
    super(message);
  }
}
