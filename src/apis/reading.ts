import { count, object } from '../json.ts';
import type { Choice, Finish, Reading, Usage } from './api.ts';

export const hasText = (value: unknown) => typeof value === 'string' && /\S/.test(value);

export const newChoice = (): Choice => ({ text: '', toolCalls: [], hasData: false });

/** The choice that a stream's chunks with this index belong to. */
export function choiceAt(choices: Map<unknown, Choice>, index: unknown): Choice {
  const choice = choices.get(index) ?? newChoice();
  choices.set(index, choice);
  return choice;
}

/** Notes a finish reason. A bad one stands, whatever follows it. */
export function finish(choice: Choice, reason: unknown, meanings: Record<string, Finish>): void {
  if (!reason || choice.finish === 'refused' || choice.finish === 'unknown') return;
  choice.finish = (typeof reason === 'string' && Object.hasOwn(meanings, reason) && meanings[reason]) || 'unknown';
}

/** For APIs whose reply is a result or nothing. */
export function result(present: boolean, usage?: Usage): Reading {
  return { choices: [{ ...newChoice(), finish: 'done', hasData: present }], usage };
}

export const flawed = (flaw: Reading['flaw']): Reading => ({ choices: [], flaw });

/** A tool's input, which some APIs give as text and others as a value. */
export const inputText = (input: unknown) =>
  typeof input === 'string' ? input : (JSON.stringify(input ?? undefined) ?? '');

/** Usage under either of OpenAI's two sets of names. */
export function openAiUsage(value: unknown): Usage | undefined {
  const usage = object(value);
  const input = count(usage.prompt_tokens ?? usage.input_tokens);
  if (input === undefined) return undefined;
  const details = object(usage.prompt_tokens_details ?? usage.input_tokens_details);
  return {
    input,
    output: count(usage.completion_tokens ?? usage.output_tokens) ?? 0,
    cacheRead: count(details.cached_tokens ?? usage.prompt_cache_hit_tokens),
  };
}
