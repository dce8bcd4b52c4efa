import { list } from '../json.ts';
import type { Api } from './api.ts';
import { fromDocuments } from './documents.ts';
import { result } from './reading.ts';
import { hasWebLink, modelName } from './traits.ts';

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
  read: fromDocuments(([reply]) => result(list(reply?.results).length > 0)),
};
