/** The command could not do its job. */
export const FAILED = 1;
/** The command was used wrongly, so running it again unchanged will not help. */
export const MISUSED = 2;

/** Something the user must put right. It ends the command with one line and an exit code. */
export class Failure extends Error {
  readonly exitCode: number;

  constructor(message: string, exitCode = FAILED) {
    super(message);
    this.exitCode = exitCode;
  }
}

export const codeOf = (error: unknown) => (error as { code?: string } | undefined)?.code ?? String(error);
