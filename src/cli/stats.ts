import { Command } from 'commander';
import type { Finding } from '../advisor/advise.ts';
import { causes } from '../dashboard/page/reasons.js';
import {
  atLeast,
  billedFor,
  counted,
  duration,
  errorList,
  forecast,
  noAdvice,
  percent,
  whole,
} from '../dashboard/page/wording.js';
import type { StatsReply } from '../http/routes.ts';
import type { Amount } from '../stats/totals.ts';
import { type AdminOptions, callAdmin, withAdminOptions } from './admin-client.ts';
import { columns, printable } from './terminal.ts';

function amountText(amount: Amount): string {
  const { inputTokens, outputTokens, seconds, unpriced } = amount;
  const tokens = `${whole(inputTokens)} tokens in, ${whole(outputTokens)} out`;
  const unknown = unpriced > 0 ? ` (${counted(unpriced, 'answer')} with no known price)` : '';
  return `${atLeast(amount)}, ${tokens}, ${duration(seconds)}${unknown}`;
}

function summary({ totals, store, counters }: StatsReply): string[] {
  const { hits, hitsByTier, misses, partial, bypasses } = totals;
  const outcomes = `${whole(hits)} hit, ${whole(misses)} missed, ${whole(partial)} partial, ${whole(bypasses)} bypassed; ${whole(totals.cut)} cut short`;
  const tiers = `${whole(hitsByTier.memory)} from memory, ${whole(hitsByTier.store)} from the store, ${whole(hitsByTier.flight)} joined`;
  const rows = [
    ['Saved', amountText(totals.saved)],
    ['Billed', amountText(totals.billed)],
    ['Requests', `${whole(totals.requests)}: ${outcomes}`],
    ['Hit rate', `${percent(totals.hitRate)}: ${tiers}`],
    ['Errors', errorList(totals.errorsByStatus)],
    ['Store', `${store.kind}, ${store.reason ?? 'well'}; ${counted(counters.storeErrors, 'failed call')}`],
  ];
  return columns(rows, 2);
}

function modelTable({ models }: StatsReply): string[] {
  const rows = models.map(({ provider, model, requests, hitRate, saved, billed, bypasses }) => [
    provider,
    printable(model || '(no model)'),
    whole(requests),
    percent(hitRate),
    atLeast(saved),
    billedFor({ billed, bypasses }),
  ]);
  return columns([['Provider', 'Model', 'Requests', 'Hit rate', 'Saved', 'Billed'], ...rows], 2);
}

function causeTable({ totals }: StatsReply): string[] {
  const rows = causes(totals).map(({ kind, text, count }) => [`${text} (${kind})`, whole(count)]);
  return columns([['Why requests were not hits', ''], ...rows], 1);
}

function findingLines(finding: Finding): string[] {
  const { provider, message, fix } = finding;
  const change = fix && [
    `If the answer does not depend on it, set this in ${fix.file}, under ${fix.table}:`,
    ...fix.lines.map((line) => `  ${line}`),
  ];
  return [`${provider}: ${message}`, forecast(finding), ...(change ?? [])].map(printable);
}

function report(stats: StatsReply): string {
  const notice = stats.notice ? [[stats.notice]] : [];
  const { sampled, findings } = stats.advisor;
  const advice = findings.length > 0 ? findings.map(findingLines) : [[noAdvice(sampled)]];
  const sections =
    stats.totals.requests === 0 && stats.complete
      ? [['No requests yet. Point an SDK at Reprise and send the same request twice.']]
      : [...notice, summary(stats), modelTable(stats), causeTable(stats), ...advice];
  return sections.map((lines) => lines.join('\n')).join('\n\n');
}

export const statsCommand = withAdminOptions(
  new Command('stats').description('show what the cache has saved, and why requests miss'),
).action(async (options: AdminOptions) => {
  const stats = await callAdmin<StatsReply>(options, 'stats');
  console.log(options.json ? JSON.stringify(stats) : report(stats));
});
