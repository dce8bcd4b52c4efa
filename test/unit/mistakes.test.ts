import { expect, test } from 'vitest';
import { loadConfig } from '../../src/config/config.ts';

const withRoute = (path) => ({ providers: { openai: { routes: [{ methods: ['PUT'], path, purges: ['a'] }] } } });

test.each([
  ['in place of a named parameter', {}, withRoute('/products/:id')],
  ['in place of a named parameter', {}, withRoute('/products/{id}')],
  ['percent-encode', { REDIS_URL: 'redis://:pa%ss@127.0.0.1' }, {}],
  ['percent-encode', { REDIS_URL: 'redis://:pa#ss@127.0.0.1' }, {}],
  ['name:token,name:token', { PROXY_TOKENS: 'ci:a;bob:b' }, {}],
  ...['model', 'messages', 'stream.x'].map((field) => [
    'always counts',
    {},
    { providers: { openai: { 'exclude-fields': [field] } } },
  ]),
  ['Use one of: anthropic', {}, { providers: { openai: { vendor: 'opnai' } } }],
  ['never reaches', {}, { providers: { openai: { 'keep-headers': ['x-forwarded-for'] } } }],
])('a near miss is refused with its fix: %s', (fix, env, settings) => {
  expect(() => loadConfig(env, settings)).toThrow(fix);
});

test('a colon inside a path segment is no parameter', () => {
  expect(loadConfig({}, withRoute('/places:search')).providers.get('openai').routes).toHaveLength(1);
});
