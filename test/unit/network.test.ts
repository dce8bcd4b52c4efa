import { expect, test } from 'vitest';
import { exemptFromProxy, proxyFor } from '../../src/server/network.ts';

test.each([
  ['http://127.0.0.1:8787', false],
  ['http://app.localhost:8787/', false],
  ['http://[::1]/v1', false],
  ['http://localhost:secret@example.test/', undefined],
])('the proxy for %s is %s', (url, proxy) => expect(proxyFor(url)).toBe(proxy));

test.each([
  [{}, '127.0.0.1'],
  [{ no_proxy: '', NO_PROXY: 'inside.test' }, 'inside.test,127.0.0.1'],
  [{ NO_PROXY: '*' }, undefined],
])('loopback is added to what %j exempts', (env, hosts) =>
  expect(exemptFromProxy(env, 'http://127.0.0.1:1').NO_PROXY).toBe(hosts),
);
