import { type JsonObject, string } from '../json.ts';

/** Azure names the model in the path, as a deployment. */
export function modelName(body: JsonObject, path: string): string {
  return string(body.model) || (/\/deployments\/([^/]+)/.exec(path)?.[1] ?? '');
}
