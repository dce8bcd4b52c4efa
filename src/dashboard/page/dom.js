/**
 * Strings become text nodes, so nothing that a caller sent can become markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string | false | undefined)[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flatMap((child) => child || []));
  return made;
}

/**
 * @template {HTMLElement} [Kind=HTMLElement]
 * @param {string} id
 * @param {new () => Kind} [_kind] only tells the type checker what the page has there.
 */
export const byId = (id, _kind) => /** @type {Kind} */ (document.getElementById(id));

/**
 * Leaves alone what has not changed, so that a refresh does not take away a selection.
 * @param {string} id
 * @param {(Node | string)[]} children
 */
export function fill(id, ...children) {
  const parent = byId(id);
  const next = /** @type {HTMLElement} */ (parent.cloneNode());
  next.append(...children);
  if (parent.isEqualNode(next)) return;
  const focusedId = parent.contains(document.activeElement) && document.activeElement?.id;
  parent.replaceChildren(...next.childNodes);
  if (focusedId) document.getElementById(focusedId)?.focus({ preventScroll: true });
}

/** @param {number} share from 0 to 1. */
export function bar(share) {
  const filled = element('span', '');
  filled.style.width = `${share * 100}%`;
  return element('span', 'bar', filled);
}
