import {get, poll} from './api.js';
import {fill, h, sync} from './dom.js';
import {action, ago, badge, empty, folderName, heading, number, runLink} from './parts.js';

export const statusBadge = r => badge(r.state === 'running' ? 'approved' : r.state === 'killed' ? 'undecided' : r.failed ? 'warn' : 'allow', r.status);

function row(r) {
  const running = r.state === 'running';
  return h('li.session',
    h('span.pulse', {'data-active': running, role: 'img', 'aria-label': running ? 'Running' : 'Not running'}),
    h('a.what', {href: runLink(r.id), 'data-item': ''},
      h('span.clip', h('strong', folderName(r.workspace)), ' ', h('span.mono', r.command)),
      h('span.clip.muted', r.tally || (running ? 'Nothing to report yet' : 'Nothing to report'))),
    h('span.badges', r.refused > 0 && badge('deny', `${number(r.refused)} refused`), statusBadge(r)),
    h('span.when.muted', r.ago));
}

export async function runs(page, _, signal) {
  const list = h('ul.card.rows'), footer = h('div');
  let limit = 25;
  const older = h('p.centre', action('button', 'Show older runs', () => update(limit *= 2)));
  const none = empty('tool_call', 'No runs yet', 'Each ', h('code', 'cordon run'), ' leaves a record here: what it changed, and what it was refused.');
  const capped = h('p.centre.muted', 'These are the latest runs. ', h('code', 'cordon report'), ' shows any other.');

  async function update() {
    const found = await get('runs', {limit}, signal);
    sync(list, found.runs.map(r => ({...r, ago: ago(r.started)})), r => r.id, row);
    const below = !found.runs.length ? none : !found.more ? null : found.runs.length < limit ? capped : older;
    if (footer.firstChild !== below) fill(footer, below);
  }

  await update();
  fill(page, heading('Runs', 'What each contained command did, the latest first.'), list, footer);
  poll(signal, update);
}
