// One seeded run of several instances, in which a dice decides every order: which store call arrives or is
// answered next, which provider call ends, when time passes, and what fails.
import { settle } from './clock.ts';
import { createInstance, STORE_METHODS, testConfig } from './instance.ts';
import { delta, STREAM_END } from './upstream.ts';

const STEPS = 60;
const config = testConfig();

function dice(seed) {
  let state = seed;
  return (sides) => {
    state = (Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) + 0x9e3779b9) | 0;
    return (state >>> 8) % sides;
  };
}

/**
 * Returns how many hits were checked, and each breach of the invariant: after a purge returns, no request that starts
 * later on that instance, or over 1 s later on any, gets an answer whose provider call began before the purge.
 */
export async function runModel(world, seed, sabotage = () => {}) {
  const { clock, upstream } = world;
  const roll = dice(seed);
  const pick = (items) => items[roll(items.length)];
  /** What is ready to happen. */
  const pending = [];
  const purges = [];
  const answers = [];
  const calls = new Map();
  let order = 0;

  const scheduled =
    (name) =>
    (...args) =>
      new Promise((resolve, reject) => {
        pending.push(async () => {
          const fate = roll(16);
          if (fate === 0) return reject(new Error('lost on the way there'));
          const result = await world.store[name](...args);
          pending.push(() => (fate === 1 ? reject(new Error('lost on the way back')) : resolve(result)));
        });
      });
  const store = Object.fromEntries(STORE_METHODS.map((name) => [name, scheduled(name)]));
  const instances = [0, 1, 2].map(() => createInstance({ clock, upstream, store, config }));
  instances.forEach(sabotage);

  upstream.respond = (call) => {
    const tag = Object.fromEntries(call.init.headers)['x-request-id'];
    const { messages, stream } = call.json;
    calls.set(call.number, { order: order++, prompt: messages[0].content, tag });
    pending.push(() => {
      const fate = roll(10);
      if (fate === 0) return call.fail();
      if (fate === 1) return call.reply({ error: { message: `answer ${call.number}` } }, 404);
      if (!stream) return call.answer();
      const source = call.open();
      source.write(delta(`answer ${call.number}`));
      pending.push(() => {
        source.write(STREAM_END);
        source.close();
      });
    });
  };

  function request() {
    const [instance, prompt, tag] = [pick(instances), pick(['p', 'p', 'p', 'q']), pick(['a', 'a', 'b', ''])];
    const asked = { instance, prompt, tag, order: order++, at: clock.now() };
    // The request id goes upstream without counting in the key, so it can tell us the writer's tag.
    const headers = { 'x-cache-tags': tag, 'x-request-id': tag, 'x-cache-ttl': pick(['2', '600', '600']) };
    if (roll(12) === 0) headers['cache-control'] = 'no-cache';
    const body = { model: prompt, messages: [{ role: 'user', content: prompt }], stream: prompt === 'q' };
    instance.request('/openai/v1/chat/completions', { body, headers }).then(
      (reply) => answers.push({ ...asked, ...reply }),
      (error) => answers.push({ ...asked, status: `threw ${error}` }),
    );
  }

  function purge() {
    const instance = pick(instances);
    const [body, reaches] = pick([
      [{ all: true }, () => true],
      [{ tags: ['a'] }, ({ tag }) => tag === 'a'],
      [{ tags: ['b'] }, ({ tag }) => tag === 'b'],
      [{ models: ['p'] }, ({ prompt }) => prompt === 'p'],
      [{ tags: ['unused'] }, () => false],
    ]);
    const began = order++;
    instance.purge(body).then(({ status }) => {
      if (status === 200) purges.push({ instance, reaches, began, returned: order++, at: clock.now() });
    });
  }

  const happen = () => pending.splice(roll(pending.length), 1)[0]();
  for (let step = 0; step < STEPS; step++) {
    const move = roll(100);
    if (move < 1) await world.loseLog();
    else if (move < 8) await clock.advance(pick([30, 400, 1001]));
    else if (move < 17) purge();
    else if (move < 38 || pending.length === 0) request();
    else await happen();
    await settle();
  }
  while (pending.length > 0) {
    await happen();
    await settle();
  }

  const breaches = answers.flatMap((answer) => {
    if (answer.status === 502) return [];
    const call = calls.get(Number(/answer (\d+)/.exec(answer.text)?.[1]));
    if (call?.prompt !== answer.prompt) return [`seed ${seed}: ${answer.status} ${answer.text} for ${answer.prompt}`];
    const binds = (made) =>
      (made.reaches(answer) || made.reaches(call)) &&
      call.order < made.began &&
      (made.instance === answer.instance ? answer.order > made.returned : answer.at > made.at + 1000);
    return purges.some(binds) ? [`seed ${seed}: a purged answer was served as ${answer.detail}`] : [];
  });
  return { breaches, hits: answers.filter(({ cache }) => cache === 'HIT').length };
}
