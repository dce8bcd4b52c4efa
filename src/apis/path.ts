/** Undoes percent escapes. Unlike `decodeURIComponent` it never throws. */
export const unescaped = (text: string) =>
  new URLSearchParams(`=${text.replace(/[+&]/g, encodeURIComponent)}`).get('') ?? '';

/** The path as a server would route it: escapes undone, and no doubled or trailing slash. */
export function plainPath(path: string): string {
  if (!path.includes('%') && !path.includes('//') && !path.endsWith('/')) return path;
  return path
    .replace(/(%[0-9a-f]{2})+/gi, unescaped)
    .replace(/\/+/g, '/')
    .replace(/\/$/, '');
}
