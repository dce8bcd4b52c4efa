import { object, objects } from '../json.ts';
import type { Api } from './api.ts';
import { fromDocuments } from './documents.ts';
import { plainUsage, result } from './reading.ts';
import { hasLink, modelName } from './traits.ts';

/** Cohere and Jina answer with `results`, and Voyage with `data`. */
export const rerank: Api = {
  name: 'rerank',
  path: /\/rerank$/,
  content: ['query', 'documents'],
  volatile: [],
  describe: (body, { path }) => ({
    model: modelName(body, path),
    stream: false,
    reach: hasLink([body.query, body.documents]) ? 'live' : undefined,
  }),
  read: fromDocuments(([reply]) => {
    const ranked = objects(reply?.results ?? reply?.data);
    const isWhole = ranked.length > 0 && ranked.every((item) => typeof item.relevance_score === 'number');
    return result(isWhole, plainUsage(object(reply?.usage).total_tokens), reply?.model);
  }),
};
