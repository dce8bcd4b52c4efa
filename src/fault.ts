/** A request that the proxy itself answers with an error. `http/errors.ts` turns it into a response. */
export class Fault extends Error {
  readonly status: number;
  readonly code: string;
  /** Set when the request got as far as having a key. */
  key?: string;

  constructor(status: number, code: string, message: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}
