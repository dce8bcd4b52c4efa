// A case's result as text: `rows` make a table, whose headings come from the names of their fields.
const UNITS = { Ms: 'ms', Us: 'µs', Mb: 'MB', Kb: 'KB', Percent: '%' };

const heading = (field) =>
  field
    .split(/(?=[A-Z])/)
    .map((word) => UNITS[word] ?? word.toLowerCase())
    .join(' ');

function shown(value) {
  if (typeof value !== 'number') return value ?? '';
  return value.toLocaleString(
    'en',
    Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
  );
}

function table(rows) {
  const columns = [...new Set(rows.flatMap(Object.keys))].map((field) => {
    const cells = [heading(field), ...rows.map((row) => shown(row[field]))];
    const width = Math.max(...cells.map((cell) => cell.length));
    const isText = rows.some((row) => typeof row[field] === 'string');
    return cells.map((cell) => (isText ? cell.padEnd(width) : cell.padStart(width)));
  });
  return columns[0]?.map((_, line) => columns.map((cells) => cells[line]).join('  ')) ?? [];
}

function verdict({ what, value, unit, atLeast, atMost, met, rounds }) {
  const amount = (number) => `${shown(number)}${unit === 'x' ? '' : ' '}${unit}`;
  const target = atLeast === undefined ? `at most ${amount(atMost)}` : `at least ${amount(atLeast)}`;
  const each = rounds ? `; rounds ${rounds.map(shown).join(', ')}` : '';
  return `${met ? 'met   ' : 'MISSED'} ${what}: ${amount(value)} (target ${target}${each})`;
}

export function report({ rows = [], targets = [], notes = [], failure }) {
  const lines = [...table(rows), ...targets.map(verdict), ...notes, ...(failure ? [`FAILED ${failure}`] : [])];
  return lines.map((line) => `  ${line}`.trimEnd()).join('\n');
}
