import { element, fill } from './dom.js';
import { forecast, noAdvice } from './wording.js';

/** @param {import('../../advisor/advise.ts').Advice} advice */
export function showAdvice({ sampled, findings }) {
  if (findings.length > 0) return fill('findings', ...findings.map(toCard));
  const nothing = noAdvice(sampled);
  const what = 'When requests keep missing over a field or header that changes every time, it is named here.';
  fill('findings', element('p', 'quiet', `${nothing} ${what}`));
}

/** @param {import('../../advisor/advise.ts').Finding} finding @param {number} index */
function toCard(finding, index) {
  const words = finding.message.split('`').map((part, at) => (at % 2 === 1 ? element('code', '', part) : part));
  return element(
    'article',
    'finding',
    element(
      'h3',
      '',
      finding.fix ? 'Exclude what keeps changing' : 'Steady the prompt',
      element('small', '', finding.provider),
    ),
    element('p', '', ...words),
    element('p', 'quiet', forecast(finding)),
    finding.fix && toSnippet(finding.fix, index),
  );
}

/** @param {import('../../advisor/fix.ts').Fix} fix @param {number} index */
function toSnippet({ file, table, lines }, index) {
  const text = element('pre', '', lines.join('\n'));
  const copy = element('button', '', 'Copy');
  copy.id = `copy-${index}`;
  copy.addEventListener('click', async () => {
    getSelection()?.selectAllChildren(text);
    // Only pages on HTTPS or localhost have a clipboard. Elsewhere the lines stay selected.
    await navigator.clipboard?.writeText(lines.join('\n'));
    copy.textContent = navigator.clipboard ? 'Copied' : 'Selected';
  });
  const where = element(
    'span',
    '',
    `If the answer does not depend on it, set this in ${file}, under `,
    element('code', '', table),
  );
  return element('figure', 'snippet', element('figcaption', '', where, copy), text);
}
