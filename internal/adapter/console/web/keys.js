// Keyboard shortcuts. Pages opt in with data-item and data-filter, and by listening for 'block'.

const help = document.getElementById('keys');
document.getElementById('show-keys').onclick = () => help.showModal();

// step moves the focus to the next or previous item, from wherever it is.
function step(forward) {
  const all = [...document.querySelectorAll('[data-item]')].filter(element => element.offsetParent);
  const here = document.activeElement;
  const side = forward ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const beyond = all.filter(element => here.compareDocumentPosition(element) & side && !element.contains(here));
  (forward ? beyond[0] : beyond.at(-1))?.focus();
}

const keys = {
  j: () => step(true),
  k: () => step(false),
  n: () => dispatchEvent(new CustomEvent('block', {detail: {forward: true}})),
  p: () => dispatchEvent(new CustomEvent('block', {detail: {forward: false}})),
  o: () => document.querySelector('.selected [data-origin]')?.click(),
  '/': () => document.querySelector('[data-filter]')?.focus(),
  '?': () => help.showModal(),
};
document.querySelectorAll('nav a').forEach(link => keys[link.dataset.key] = () => link.click());

addEventListener('keydown', event => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open]')) return;
  if (event.target.matches('input, select')) {
    if (event.key === 'Escape') event.target.blur();
  } else if (Object.hasOwn(keys, event.key)) {
    event.preventDefault();
    keys[event.key]();
  }
});
