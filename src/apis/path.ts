/** The path as a server would route it: escapes undone, and no doubled or trailing slash. */
export function plainPath(path: string): string {
  if (!path.includes('%') && !path.includes('//') && !path.endsWith('/')) return path;
  return path
    .replace(/(%[0-9a-f]{2})+/gi, (escapes) => new URLSearchParams(`=${escapes}`).get('') ?? '')
    .replace(/\/+/g, '/')
    .replace(/\/$/, '');
}
