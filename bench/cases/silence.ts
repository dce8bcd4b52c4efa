import { DONE } from '../../test/support/answers/reply.ts';
import { ask, check } from '../client.ts';
import { newLabel } from '../prompts.ts';

export const silence = {
  title: 'Server, a provider that is silent for a long time',
  async run(rig, { seconds = 600 }) {
    const server = await rig.contender('server');
    const ms = 1000 * seconds;
    const shapes = {
      'before its reply': { mock: { waitMs: ms } },
      'in the middle of a stream': { stream: true, mock: { pauseMs: ms } },
    };
    const wait = async ([silent, shape]) => {
      const label = newLabel();
      const first = await ask(server, label, { ...shape, expect: 'MISS' });
      check(first.ms >= ms && (!shape.stream || first.bytes.includes(DONE)), `a provider silent ${silent} was cut off`);
      const second = await ask(server, label, { ...shape, expect: 'HIT' });
      check(second.bytes.equals(first.bytes), 'the hit differs from the miss');
      return { silent, missMs: first.ms, hitMs: second.ms };
    };
    return { rows: await Promise.all(Object.entries(shapes).map(wait)) };
  },
};
