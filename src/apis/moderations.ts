import { list } from '../json.ts';
import type { Api } from './api.ts';
import { modelName } from './model-name.ts';
import { hasWebLink } from './reach.ts';
import { result } from './reading.ts';

export const moderations: Api = {
  name: 'moderations',
  path: /\/moderations$/,
  content: ['input'],
  volatile: [],
  describe: (body, path) => ({
    model: modelName(body, path),
    stream: false,
    reach: hasWebLink(body.input) ? 'live' : undefined,
  }),
  read: ([reply]) => result(list(reply?.results).length > 0),
};
