import { shown } from './report.ts';

const [WIDTH, LEFT, BAR_SPACE, ROW] = [750, 340, 350, 34];

// An image cannot see the theme of the page that shows it, so these colours hold on both white and near-black.
const STYLE = `text { font: 13px system-ui, sans-serif; fill: #747c87 } .strong { font-weight: 600 }
.met { fill: #2f81f7 } .missed { fill: #d1710b } line { stroke: #747c87; stroke-width: 2 }`;

const text = (x, y, words, attributes = '') => `<text x="${x}" y="${y}" ${attributes}>${words}</text>`;

/** The throughput ratios as SVG bars. Each is drawn as a share of its own target, so one line marks them all. */
export function chart(results) {
  const bars = results
    .filter(({ rival }) => rival)
    .map(({ title, rival, targets }) => ({ title, rival, ...targets[0] }));
  const targetAt = BAR_SPACE / Math.max(1.25, ...bars.map(({ value, atLeast }) => value / atLeast));
  const height = 34 + ROW * bars.length;
  const rows = bars.flatMap(({ title, rival, value, atLeast, met }, index) => {
    const y = 30 + ROW * index;
    const amount = (ratio) => (!rival.startsWith('empty') ? `${shown(ratio)}×` : `${Math.round(100 * ratio)}%`);
    const length = Math.round((targetAt * value) / atLeast);
    const against = `${!rival.startsWith('empty') ? '' : 'of an '}${rival}`;
    return [
      text(LEFT - 12, y + 10, title, 'text-anchor="end" class="strong"'),
      text(LEFT - 12, y + 24, `target ${amount(atLeast)} ${against}`, 'text-anchor="end" style="font-size: 11px"'),
      `<rect x="${LEFT}" y="${y + 2}" width="${length}" height="20" rx="3" class="${met ? 'met' : 'missed'}"/>`,
      text(LEFT + Math.max(length, Math.round(targetAt)) + 8, y + 17, amount(value), 'class="strong"'),
    ];
  });
  const x = LEFT + Math.round(targetAt);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    '<title>Requests per second on one core, against each target</title>',
    `<style>${STYLE}</style>`,
    ...rows,
    `<line x1="${x}" x2="${x}" y1="22" y2="${height - 6}" stroke-dasharray="4 3"/>`,
    text(x, 15, 'target', 'text-anchor="middle"'),
    '</svg>\n',
  ].join('\n');
}
