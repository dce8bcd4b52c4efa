import { isObject, type JsonObject, objects, string } from '../json.ts';
import type { Reach } from './api.ts';

/** The fields that lead from a message to a linked image or file. Tool arguments lie under none of them. */
const TOWARDS_LINKS = new Set(['content', 'output', 'parts', 'source', 'file', 'fileData', 'file_data', 'input_audio']);
const LINK_FIELD = /^(url|image|file_data|fileUri|file_uri|\w+_url)$/;

/** Whether messages link to something on the web, which can change under the same URL. */
export function hasWebLink(value: unknown): boolean {
  if (Array.isArray(value)) return value.some(hasWebLink);
  if (!isObject(value)) return false;
  for (const name in value) {
    const member = value[name];
    if (typeof member === 'string') {
      if (name !== 'content' && name !== 'role' && LINK_FIELD.test(name) && /^\s*https?:/i.test(member)) return true;
    } else if ((TOWARDS_LINKS.has(name) || LINK_FIELD.test(name)) && hasWebLink(member)) {
      return true;
    }
  }
  return false;
}

const STATEFUL_TOOL = /^(mcp|code_interpreter|code_execution|shell|programmatic_tool_calling)/;

/** A tool that is not known to run on the caller's side is taken to be hosted. */
export function reachOfTools(tools: unknown, callerRuns: (type: string, tool: JsonObject) => boolean) {
  let reach: Reach | undefined;
  for (const tool of objects(tools)) {
    const type = string(tool.type);
    if (type === '' || callerRuns(type, tool)) continue;
    if (STATEFUL_TOOL.test(type)) return 'stateful';
    reach = 'live';
  }
  return reach;
}

const SEARCH_MODEL = /\b(search|deep-research|sonar|compound)\b|:online/i;

/** Azure names the model in the path, as a deployment. */
export const modelName = (body: JsonObject, path: string) =>
  string(body.model) || (/\/deployments\/([^/]+)/.exec(path)?.[1] ?? '');

export const isSearchModel = (model: string) => SEARCH_MODEL.test(model);
