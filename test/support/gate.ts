/**
 * A point where a stand-in waits until the test lets it go on, so that a test forces an order without sleeping.
 * The stand-in calls `pass()`; the test awaits `reached`, does something else, then calls `open()`.
 */
export class Gate {
  #reached = Promise.withResolvers<void>();
  #opened = Promise.withResolvers<void>();
  /** Resolves when the first actor arrives. */
  reached = this.#reached.promise;
  /** How many actors have arrived. */
  arrivals = 0;

  pass() {
    this.arrivals++;
    this.#reached.resolve();
    return this.#opened.promise;
  }

  open() {
    this.#opened.resolve();
  }
}
