import { describe, expect, test } from 'vitest';
import { useDeployment } from './deployment.ts';
import { runModel } from './model.ts';

async function explore(world, runs, sabotage = undefined) {
  const total = { breaches: [], hits: 0 };
  for (let seed = 1; seed <= runs && total.breaches.length === 0; seed++) {
    await world.reset();
    const { breaches, hits } = await runModel(world, seed, sabotage);
    total.breaches.push(...breaches);
    total.hits += hits;
  }
  return total;
}

describe.each([
  ['sqlite', 2000],
  ['redis', 500],
  ['cluster', 300],
])('the purge invariant on %s', (kind, runs) => {
  const world = useDeployment(kind);

  test(`holds in ${runs} random interleavings`, { timeout: 240_000 }, async () => {
    const { breaches, hits } = await explore(world, runs);
    expect(breaches).toEqual([]);
    // A cache that never hit would keep the invariant too.
    expect(hits).toBeGreaterThan(2 * runs);
  });
});

describe('the model finds a breach', () => {
  const world = useDeployment('sqlite');
  const BREACH = expect.stringContaining('a purged answer was served');

  test("without the mirror's generation check", async () => {
    const { breaches } = await explore(world, 500, ({ app }) => {
      app.mirror.admits = () => true;
    });
    expect(breaches).toContainEqual(BREACH);
  });

  test("without the store's generation check", async () => {
    const { breaches } = await explore(world, 500, () => {
      const { all } = world.sql;
      world.sql.all = (statement, ...rest) => (statement.includes('JOIN purges') ? [] : all(statement, ...rest));
    });
    expect(breaches).toContainEqual(BREACH);
  });

  test('if the mirror is trusted for ever', async () => {
    const { breaches } = await explore(world, 500, ({ app }) => {
      app.mirror.isTrusted = () => true;
    });
    expect(breaches).toContainEqual(BREACH);
  });
});
