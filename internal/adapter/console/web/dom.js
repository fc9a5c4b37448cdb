// Every string reaches the page through visible(), as a text node. The content
// security policy refuses every other way, such as innerHTML.

// What could reorder a line or hide in it. U+FE0F is common in honest emoji.
const unseen = /((?:(?![\n\t\ufe0f])[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])+)/u;

// spell names a run of unseen characters. Tag characters mirror ASCII, and a model can read them.
function spell(run) {
  const codes = [...run].map(c => c.codePointAt(0));
  if (codes.every(c => c >= 0xe0020 && c <= 0xe007e)) {
    return 'hidden: ' + codes.map(c => String.fromCharCode(c - 0xe0000)).join('');
  }
  const names = codes.slice(0, 4).map(c => 'U+' + c.toString(16).toUpperCase().padStart(4, '0'));
  return names.join(' ') + (codes.length > 4 ? ` and ${codes.length - 4} more` : '');
}

function visible(text) {
  return text.replaceAll('\r\n', '\n').split(unseen).map((part, i) => i % 2 ? h('span.invisible', spell(part)) : part);
}

function build(element, classes, children) {
  element.classList.add(...classes);
  for (const child of children) {
    if (child?.constructor !== Object) {
      add(element, child);
      continue;
    }
    for (const [name, value] of Object.entries(child)) {
      if (name.startsWith('on')) element.addEventListener(name.slice(2), value);
      else if (value !== false && value != null) element.setAttribute(name, value);
    }
  }
  return element;
}

// add appends nodes, text and lists of them. It skips what a failed && leaves.
export function add(element, ...children) {
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (child || child === 0) visible(String(child)).forEach(part => part && element.append(part));
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren();
  return add(element, children);
}

// h makes an element: h('a.button', {href}, 'text').
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  return build(document.createElement(tag), classes, children);
}

export function svg(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  return build(document.createElementNS('http://www.w3.org/2000/svg', tag), classes, children);
}

// sync makes a list show items. It keeps the elements of those that did not
// change, and the focus, so that a live update never disturbs a reader.
export function sync(list, items, keyOf, render) {
  const old = new Map([...list.children].map(element => [element.dataset.key, element]));
  const focused = list.contains(document.activeElement) && document.activeElement;
  const focusedKey = focused && focused.closest('[data-key]')?.dataset.key;
  const wanted = items.map(item => {
    const key = String(keyOf(item)), shown = JSON.stringify(item);
    if (old.get(key)?.shown === shown) return old.get(key);
    const element = Object.assign(render(item), {shown});
    element.dataset.key = key;
    return element;
  });
  const kept = new Set(wanted);
  old.forEach(element => kept.has(element) || element.remove());
  wanted.forEach((element, i) => list.children[i] === element || list.insertBefore(element, list.children[i] ?? null));
  if (focused && focused !== document.activeElement) {
    const item = wanted.find(element => element.dataset.key === focusedKey);
    (focused.isConnected ? focused : item?.querySelector('[data-item]') ?? item)?.focus({preventScroll: true});
  }
}
