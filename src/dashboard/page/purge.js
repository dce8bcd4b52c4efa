import { callAdmin, messageOf } from './admin.js';
import { byId, element, fill } from './dom.js';
import { purgeResult } from './wording.js';

/** @param {() => void} onPurged */
export function setUpPurge(onPurged) {
  const kind = byId('purge-kind', HTMLSelectElement);
  const name = byId('purge-name', HTMLInputElement);
  const dialog = byId('confirm', HTMLDialogElement);
  // A tag cannot hold a comma, so several may be given as in X-Cache-Tags.
  const names = () =>
    (kind.value === 'tags' ? name.value.split(',') : [name.value]).map((one) => one.trim()).filter(Boolean);

  function fitNameToKind() {
    name.disabled = kind.value === 'all';
    name.placeholder = kind.selectedOptions[0]?.dataset.example ?? '';
  }
  kind.addEventListener('change', fitNameToKind);
  fitNameToKind();

  byId('purge').addEventListener('submit', (event) => {
    event.preventDefault();
    const label = kind.selectedOptions[0]?.text.toLowerCase();
    if (kind.value === 'all') fill('confirm-what', 'Every cached answer');
    else fill('confirm-what', `Every cached answer with the ${label} `, element('code', '', names().join(' or ')));
    dialog.showModal();
  });

  byId('confirm-no').addEventListener('click', () => dialog.close());
  byId('confirm-yes').addEventListener('click', async () => {
    dialog.close();
    say('Purging…', 'quiet');
    try {
      const reply = await callAdmin('purge', kind.value === 'all' ? { all: true } : { [kind.value]: names() });
      say(purgeResult(reply).join(' '), reply.unknown ? 'bad' : 'good');
      if (!reply.unknown) name.value = '';
      onPurged();
    } catch (error) {
      say(messageOf(error), 'bad');
    }
  });
}

/** @param {string} text @param {string} tone */
const say = (text, tone) => fill('purge-result', element('span', tone, text));
