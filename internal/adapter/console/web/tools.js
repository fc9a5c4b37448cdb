import {get, poll, post} from './api.js';
import {fill, h, sync} from './dom.js';
import {action, announce, badge, clock, counted, empty, heading} from './parts.js';

const diffLine = ({op, text}) => h({'+': 'ins', '-': 'del'}[op] ?? 'span', text);

// The digest ties the approval to the definition that is on the page.
function withheld({server, tool, why, time, digest, diff}, update) {
  return h('li.card.request', {tabindex: -1, 'data-item': '', 'data-outcome': 'ask'},
    h('header', h('b', tool), h('span.muted', 'of ', server), h('span.rule', why), h('span.muted', clock(time, true)), badge('ask', 'Withheld')),
    h('div.body', h('pre.text.diff', diff.map(diffLine))),
    h('div.answers',
      action('button', 'Accept this definition', async () => {
        await post('tools', {server, tool, digest});
        announce(`Accepted ${tool}`);
        await update();
      }),
      h('span.muted', 'Until then, the model does not see this tool.')));
}

const pinned = ({server, tools}) => h('li.pinned', h('b.clip', server), h('span.clip.muted.mono', tools.join(', ')), h('span.badge', counted(tools.length, 'tool')));

export async function tools(page, _, signal) {
  const changes = h('ul.stack'), servers = h('ul.card.rows');
  const section = h('section', h('h2', 'Pinned'), servers);
  async function update() {
    const found = await get('tools', {}, signal);
    sync(changes, found.withheld, t => JSON.stringify([t.server, t.tool]), t => withheld(t, update));
    sync(servers, found.pinned, s => s.server, pinned);
    section.hidden = !found.pinned.length;
  }
  await update();
  fill(page, heading('MCP tools', 'A tool is pinned when first seen, and withheld if it changes or is poisoned.'), changes,
    empty('manifest_seen', 'No tool is withheld', 'Put a server behind ', h('code', 'cordon mcp --name NAME -- COMMAND'), ' and any change to its tools shows here.'),
    section);
  poll(signal, update);
}
