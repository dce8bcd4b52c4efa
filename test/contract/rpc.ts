// Carries store calls over HTTP, so that the suite can reach a store that lives inside Bun or workerd.
const encode = (value) =>
  JSON.stringify(value ?? null, function (name, member) {
    return this[name] instanceof Uint8Array ? { base64: this[name].toBase64() } : member;
  });
const decode = (text) =>
  JSON.parse(text, (_name, member) =>
    typeof member?.base64 === 'string' ? Uint8Array.fromBase64(member.base64) : (member ?? undefined),
  );

export async function answerCall(store, request) {
  if (request.method === 'GET') return new Response('ready');
  const [method, ...args] = decode(await request.text());
  return new Response(encode(await store[method](...args)));
}

export function remoteStore(url, methods) {
  const call =
    (method) =>
    async (...args) => {
      const response = await fetch(url, { method: 'POST', body: encode([method, ...args]) });
      if (!response.ok) throw new Error(await response.text());
      return decode(await response.text());
    };
  return Object.fromEntries(methods.map((method) => [method, call(method)]));
}
