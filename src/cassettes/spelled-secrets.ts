/** A string member of an event, or the index of the choice, block or call that the next ones belong to. */
const MEMBER = /"(\w+)"\s*:\s*(?:"((?:[^"\\\n]|\\.)*)"|(\d+))|\n/dg;

/** A model spells a secret a few letters to an event. The pieces of each field are joined, and searched as one text. */
export function redactAcrossEvents(text: string, spellings: Iterable<string>, mark: string): string {
  if (!/^(data:|\{.*\n\{|\[\s*\{)/m.test(text)) return text;
  const fields = new Map<string, { at: number; piece: string }[]>();
  let indices = '';
  for (const match of text.matchAll(MEMBER)) {
    const [, name, piece, number] = match;
    if (!name) indices = '';
    else if (number && name.endsWith('index')) indices += ` ${number}`;
    else if (piece) fields.getOrInsert(name + indices, []).push({ at: match.indices?.[2]?.[0] as number, piece });
  }
  const edits = new Map<number, string>();
  for (const pieces of fields.values()) {
    const joined = pieces.map(({ piece }) => piece).join('');
    const present = [...spellings].filter((spelling) => joined.includes(spelling));
    const places =
      present.length === 0
        ? []
        : pieces.flatMap(({ at, piece }) => Array.from({ length: piece.length }, (_, offset) => at + offset));
    for (const { index, 0: found } of present.flatMap((spelling) => [
      ...joined.matchAll(new RegExp(RegExp.escape(spelling), 'g')),
    ])) {
      for (const [offset, place] of places.slice(index, index + found.length).entries())
        edits.set(place, offset === 0 ? mark : '');
    }
  }
  return edits.size === 0 ? text : text.replace(/./gs, (character, place) => edits.get(place) ?? character);
}
