import { addCounts, type Batch, type Counts, MAX_SAMPLES, type Posting } from '../store/ledger.ts';

/** Models of one standing that may wait under their own names. */
const MAX_WAITING_MODELS = 150;

const requestsIn = ({ counts }: Posting) =>
  Object.entries(counts).reduce(
    (sum, [name, count]) => (/^(hit|miss|partial|bypass)/.test(name) ? sum + count : sum),
    0,
  );

/** What the ledger has yet to confirm. It stays bounded however long the store is down, and drops no count. */
export class Outbox {
  readonly #writer = crypto.randomUUID();
  #sequence = 0;
  #postings = new Map<string, Posting>();
  #samples: string[] = [];
  /** Sent, and perhaps applied. Only the very same batch can safely be sent again. */
  #unconfirmed?: Batch;

  get isEmpty(): boolean {
    return !this.#unconfirmed && this.#postings.size === 0 && this.#samples.length === 0;
  }

  get postings(): Posting[] {
    return [...(this.#unconfirmed?.postings ?? []), ...this.#postings.values()];
  }

  add(postings: Posting[]): void {
    for (const posting of postings) this.#merge(posting);
    const quotas = Map.groupBy(this.#postings.values(), ({ place }) => place?.quota);
    for (const [quota, models] of quotas) {
      if (!quota || models.length <= MAX_WAITING_MODELS) continue;
      for (const { row, counts, place } of busiestFirst(models).slice(MAX_WAITING_MODELS)) {
        this.#postings.delete(row);
        if (place) this.#merge({ row: place.otherwise, counts });
      }
    }
  }

  addSample(sample: string): void {
    if (this.#samples.push(sample) > MAX_SAMPLES) this.#samples.shift();
  }

  /** The batch to send now. */
  next(): Batch | undefined {
    if (this.#unconfirmed || this.isEmpty) return this.#unconfirmed;
    // The ledger gives its free places in this order.
    const postings = busiestFirst([...this.#postings.values()]);
    this.#unconfirmed = { writer: this.#writer, sequence: ++this.#sequence, postings, samples: this.#samples };
    this.#postings = new Map();
    this.#samples = [];
    return this.#unconfirmed;
  }

  confirm(batch: Batch): void {
    if (this.#unconfirmed === batch) this.#unconfirmed = undefined;
  }

  #merge(posting: Posting): void {
    const held = this.#postings.get(posting.row);
    const counts: Counts = held && held.period === posting.period ? held.counts : {};
    const place = held?.place?.limit ? held.place : posting.place;
    this.#postings.set(posting.row, { ...posting, place, counts: addCounts(counts, posting.counts) });
  }
}

function busiestFirst(postings: Posting[]): Posting[] {
  return postings
    .map((posting) => ({ posting, requests: requestsIn(posting) }))
    .sort((a, b) => b.requests - a.requests)
    .map(({ posting }) => posting);
}
