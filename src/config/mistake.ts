import type * as z from 'zod/mini';

/** A mistake in the settings or the environment. Its message is one line: the key, the value and the fix. */
export class ConfigMistake extends Error {}

/** The Worker shows mistakes to any caller, so a value that may be a pasted secret is withheld. */
function shown(key: string, value: unknown): string {
  if (value === undefined) return 'missing';
  const json = JSON.stringify(value);
  if (key.endsWith('api-key-env') || (key.endsWith('base-url') && /[@?#]/.test(json))) return 'not valid';
  return json.length > 80 ? `${json.slice(0, 80)}…` : json;
}

/** @param whole what to call the value that was checked. */
export function describeIssue(issue: z.core.$ZodIssue, whole: string): string {
  const keyOf = (path: PropertyKey[]) => path.map(String).join('.') || whole;
  if (issue.code === 'unrecognized_keys') {
    return `${keyOf([...issue.path, issue.keys[0] ?? ''])} is unknown. ${issue.message}.`;
  }
  const key = keyOf(issue.path);
  return `${key} is ${shown(key, issue.input)}. ${issue.message}.`;
}
