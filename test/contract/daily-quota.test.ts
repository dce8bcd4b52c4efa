import { expect, onTestFinished, test } from 'vitest';
import { inProgram, onWorkerd } from './stores.ts';

const FREE_ROWS_A_DAY = 100_000;
/** An alarm a minute, each a row. */
const ALARM_ROWS = 1440;
/** A tenth of the day, at the day's pace. */
const requests = 10_000;

test.each(['chat/completions', 'responses'])(
  "100,000 evenly spread %s requests at 90% hits fit the free plan's rows",
  { timeout: 180_000 },
  async (api) => {
    const { url, stop } = await inProgram(onWorkerd('day-on-workerd.ts', { DAY: 'Day' }));
    onTestFinished(stop);
    const day = await (await fetch(url, { method: 'POST', body: JSON.stringify({ api, requests }) })).json();
    expect(day.hits + day.misses).toBe(requests);
    expect(day.hits / requests).toBeCloseTo(0.9, 2);
    expect(day.rowsADay).toBeGreaterThan(10_000);
    expect(day.rowsADay + ALARM_ROWS).toBeLessThan(FREE_ROWS_A_DAY);
  },
);
