// For nginx's njs: a cache key that ignores the order of a JSON body's members and its volatile fields.
// biome-ignore lint/style/useNodejsImportProtocol: njs knows the module by this name only
import crypto from 'crypto';

const VOLATILE = ['request_id', 'user_session_id', 'created_at', 'trace'];

function inOrder(node) {
  if (Array.isArray(node)) return `[${node.map(inOrder).join()}]`;
  if (typeof node !== 'object' || node === null) return JSON.stringify(node);
  const names = Object.keys(node).sort();
  return `{${names.map((name) => `${JSON.stringify(name)}:${inOrder(node[name])}`).join()}}`;
}

function cacheKey(request) {
  const fields = JSON.parse(request.requestText);
  for (let at = 0; at < VOLATILE.length; at++) delete fields[VOLATILE[at]];
  const hash = crypto.createHash('sha256').update(request.headersIn.Authorization + request.uri);
  return hash.update(inOrder(fields)).digest('hex');
}

export default { cacheKey };
