/** For everything that is not a request. It goes to standard error, so standard output holds only requests. */
export function notice(line: string): void {
  process.stderr.write(`${line}\n`);
}

/** Whoever reads the log may go away. That must not end the server. */
export function outliveLogReaders(): void {
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
}
