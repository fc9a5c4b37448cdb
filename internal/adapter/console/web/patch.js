// A unified diff, with the lines' numbers.
import {h} from './dom.js';

export function patch(lines) {
  let before = 0, after = 0;
  const row = (selector, old, now, text) => h(selector, h('span.number', old), h('span.number', now), h('span.code', text));
  return h('div.patch', lines.map(line => {
    const text = line.slice(1);
    if (line[0] === '+') return row('ins', '', after++, text);
    if (line[0] === '-') return row('del', before++, '', text);
    if (line[0] === ' ') return row('div', before++, after++, text);
    const start = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (start) [before, after] = start.slice(1).map(Number);
    return row('div.hunk', '', '', line);
  }));
}
