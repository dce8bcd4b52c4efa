/** Something the user must put right. The command prints its message as one line, with no stack. */
export class StartError extends Error {}

export const codeOf = (error: unknown) => (error as { code?: string } | undefined)?.code ?? String(error);
