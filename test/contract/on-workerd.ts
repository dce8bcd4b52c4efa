import { embeddedStore } from '../../src/worker/open-store.ts';
import { answerCall } from './rpc.ts';

export { EmbeddedStore } from '../../src/worker/embedded-store.ts';

export default { fetch: (request, env) => answerCall(embeddedStore(env.STORE), request) };
