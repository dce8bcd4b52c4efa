import { errorInterval } from '../stats/interval.ts';

/** How a guess turned out. A check stands for the `weight` would-be hits that it was drawn from. */
export type Trial = [score: number, weight: number, isWrong: boolean, distance: number];

const BINS = 200;
/** A one-sided bound of 80%. The line is drawn anew after each trial, so over a run its slips even out. */
const Z = 0.84;
/** Under a wide budget, a few lucky guesses would otherwise do. */
const MIN_TRIALS = 30;
/** Most errors lie just above the line, so the lowest quarter of the hits is checked most. */
const CHECK_EVERY = { nearTheLine: 6, beyond: 30 };

const binOf = (score: number) => Math.min(BINS, Math.floor(score * BINS));

/** Where to draw the line: the lowest score above which the error is within the budget, with some confidence. */
export class Calibration {
  readonly #trials = new Float64Array(BINS + 1);
  readonly #weights = new Float64Array(BINS + 1);
  readonly #errors = new Float64Array(BINS + 1);
  readonly #distances = new Float64Array(BINS + 1);
  readonly #maxError: number;
  /** The lowest bin that is served, and the lowest that is not near it. */
  readonly #line: number = Number.POSITIVE_INFINITY;
  readonly #far: number = 0;
  readonly #count: number = 0;

  constructor(trials: Iterable<Trial>, maxError: number) {
    this.#maxError = maxError;
    const add = (sums: Float64Array, bin: number, amount: number) => {
      sums[bin] = (sums[bin] as number) + amount;
    };
    for (const [score, weight, isWrong, distance] of trials) {
      if (!isWrong) this.#distances[binOf(score)] = Math.max(this.#distances[binOf(score)] as number, distance);
      add(this.#trials, binOf(score), 1);
      add(this.#weights, binOf(score), weight);
      add(this.#errors, binOf(score), isWrong ? weight : 0);
    }
    for (let bin = BINS; bin >= 0; bin--) {
      const isTried = this.#trials[bin] !== 0;
      this.#distances[bin] = Math.max(this.#distances[bin] as number, this.#distances[bin + 1] ?? 0);
      for (const sums of [this.#trials, this.#weights, this.#errors]) add(sums, bin, sums[bin + 1] ?? 0);
      const [count = 0, weight = 0, errors = 0] = [this.#trials[bin], this.#weights[bin], this.#errors[bin]];
      if (isTried && count >= MIN_TRIALS && errorInterval(errors / weight, count, Z)[1] <= maxError) this.#line = bin;
      this.#count = count;
    }
    const served = this.#weights[this.#line] ?? 0;
    this.#far = this.#weights.findIndex((above) => above <= 0.75 * served);
  }

  get isServing(): boolean {
    return this.#line <= BINS;
  }

  /** Why it is not serving. With too few trials, not even a perfect record would do. */
  get obstacle(): 'learning' | 'over-budget' {
    return this.#count < 3 * MIN_TRIALS || errorInterval(0, this.#count / 3, Z)[1] > this.#maxError
      ? 'learning'
      : 'over-budget';
  }

  /** One in how many hits with this score is checked. Undefined below the line, and further off than any guess that was right. */
  checkEvery(score: number, distance: number): number | undefined {
    const bin = binOf(score);
    if (bin < this.#line || distance > (this.#distances[this.#line] as number)) return undefined;
    return bin < this.#far ? CHECK_EVERY.nearTheLine : CHECK_EVERY.beyond;
  }
}

/** At a budget of 2% that is four wrong checks close together, and at 10% seven. */
const ALARM_EVIDENCE = 11;

/** Watches the checks for a provider whose answers have changed: the log odds of half being wrong, against the budget. */
export class Alarm {
  #evidence = 0;

  /** While it is, every would-be hit is checked. */
  get isWary(): boolean {
    return this.#evidence > 0;
  }

  /** Whether it now rings. */
  note(isWrong: boolean, maxError: number): boolean {
    this.#evidence = Math.max(0, this.#evidence + Math.log(0.5 / (isWrong ? maxError : 1 - maxError)));
    return this.#evidence > ALARM_EVIDENCE;
  }
}
