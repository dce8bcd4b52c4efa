/** Lets every promise that can move without I/O or a timer run to its end. */
export const settle = () => new Promise((resolve) => setImmediate(resolve));

/** Time that moves only when a test moves it. */
export class Clock {
  #now = 1_800_000_000_000;
  #timers = new Set();

  now = () => this.#now;

  after = (ms, action) => {
    const timer = { at: this.#now + ms, action };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  };

  /** Moves the time without running any timer, as a paused process or a corrected clock does. */
  jump(ms) {
    this.#now += ms;
  }

  /** Runs the timers that fall due, in order. `pause` is awaited after each. */
  async advance(ms, pause = settle) {
    const end = this.#now + ms;
    for (;;) {
      const due = [...this.#timers].filter(({ at }) => at <= end);
      if (due.length === 0) break;
      this.#now = Math.max(this.#now, Math.min(...due.map(({ at }) => at)));
      for (const timer of due) if (timer.at <= this.#now && this.#timers.delete(timer)) timer.action();
      await pause();
    }
    this.#now = end;
  }
}
