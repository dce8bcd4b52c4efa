export function percentile(numbers, share) {
  const sorted = numbers.toSorted((a, b) => a - b);
  const at = (sorted.length - 1) * share;
  return (sorted[Math.floor(at)] + sorted[Math.ceil(at)]) / 2;
}

export const median = (numbers) => percentile(numbers, 0.5);

/** The median of each field of some records. */
export function medians(records) {
  const fields = Object.keys(records[0]).filter((field) => records[0][field] !== undefined);
  return Object.fromEntries(fields.map((field) => [field, median(records.map((record) => record[field]))]));
}

/** A figure beside its target. Missing a target is reported, and is not a failure of the benchmark. */
export const atLeast = (what, value, target, unit) => ({ what, value, unit, atLeast: target, met: value >= target });
export const atMost = (what, value, target, unit) => ({ what, value, unit, atMost: target, met: value <= target });
