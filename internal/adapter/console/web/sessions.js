import {get, poll} from './api.js';
import {fill, h, sync} from './dom.js';
import {action, ago, counted, empty, filterField, filters, folderName, heading, tally, timelineLink} from './parts.js';

const activeFor = 2 * 60 * 1000;

// A badge leads to the latest step that it counts, and the rest of its row to the session's end.
function row(s) {
  const badgeLink = (outcome, text) => h('a.badge', {href: timelineLink(s.id) + '&outcome=' + outcome, 'data-outcome': outcome}, text);
  return h('li.session',
    h('span.pulse', {'data-active': s.active, role: 'img', 'aria-label': s.active ? 'Active' : 'Idle'}),
    h('a.what', {href: timelineLink(s.id), 'data-item': ''},
      h('span.clip', h('strong', folderName(s.workspace)), ' ', h('span.muted.mono', s.id)),
      h('span.clip.muted', s.workspace, s.client && ` on ${s.client}`, s.end_user && ` for ${s.end_user}`)),
    h('span.badges', tally(s.counts, badgeLink)),
    h('span.when.muted', h('span', s.ago), h('span', counted(s.events, 'event'))));
}

export async function sessions(page, query, signal) {
  const list = h('ul.card.rows'), footer = h('div');
  let limit = 50;
  const older = h('p.centre', action('button', 'Show older sessions', () => update(limit *= 2)));
  const none = query.size ? empty('check', 'Nothing matches', 'No session has that start of an ID, that folder or that end user.') : empty('tool_call', 'No sessions yet',
    'Start an agent with ', h('code', 'cordon run -- claude'), ', or guard all its sessions with ', h('code', 'cordon install claude'), '. They appear here as they run.');
  const capped = h('p.centre.muted', 'These are the latest sessions. The filter finds an older one.');

  async function update() {
    const found = await get('sessions', {limit, session: query.get('session'), end_user: query.get('end_user')}, signal);
    const shown = found.sessions.map(s => ({...s, ago: ago(s.last), active: Date.now() - new Date(s.last) < activeFor}));
    sync(list, shown, s => s.id, row);
    const below = !shown.length ? none : !found.more ? null : shown.length < limit ? capped : older;
    if (footer.firstChild !== below) fill(footer, below);
  }

  await update();
  fill(page, heading('Sessions', 'What your agents are doing, the latest first.', filters('sessions', filterField('session', 'Session or folder', query), filterField('end_user', 'End user', query))), list, footer);
  poll(signal, update);
}
