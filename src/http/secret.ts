/** Takes the same time wherever the two differ. Only the length of `offered`, which its sender knows, sets it. */
export function isSecret(offered: string, secret: string): boolean {
  let difference = offered.length ^ secret.length;
  for (let at = 0; at < offered.length; at++)
    difference |= offered.charCodeAt(at) ^ secret.charCodeAt(at % secret.length);
  return difference === 0;
}
