// Bun and workerd have these; Node 24, which runs the core in the in-process tests, does not yet.
const asBuffer = (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

Uint8Array.prototype.toHex ??= function () {
  return asBuffer(this).toString('hex');
};
Uint8Array.prototype.toBase64 ??= function () {
  return asBuffer(this).toString('base64');
};
Uint8Array.fromBase64 ??= (text) => new Uint8Array(Buffer.from(atob(text), 'latin1'));
