// The page of one run: its report, and all that is left to decide.
import {get, poll} from './api.js';
import {Changes} from './changes.js';
import {fill, h} from './dom.js';
import {folderName, timelineLink} from './parts.js';
import {Proposals} from './proposals.js';
import {Refusals} from './refusals.js';
import {statusBadge} from './runs.js';

const capital = label => label.charAt(0).toUpperCase() + label.slice(1); // a label is Cordon's own

const part = ({title, lines}) => h('section', h('h2', title), h('ul.card.lines', lines.map(([label, text]) =>
  h('li', label && h('span.muted', label, ' '), text && h(title === 'Notes' ? 'span' : 'span.mono', text)))));

function summary(r) {
  const sessions = [r.id, ...r.sessions ?? []].map(id => h('a.link.mono', {href: timelineLink(id)}, id));
  const fact = (label, value) => h('div', h('dt', capital(label)), h('dd.mono', value));
  return h('dl.card.summary', r.parts[0].lines.map(([label, text]) => fact(label, text)), fact('timelines', h('span.links', sessions)));
}

// These parts of the report must be read before anything is kept.
const isUrgent = ({title}) => title === 'Notes' || title.includes('outside the sandbox');

export async function run(page, query, signal) {
  let r = await get('run', {id: query.get('id')}, signal), shown;
  const {id} = r, head = h('header.heading'), top = h('div'), rest = h('div');
  const refusals = new Refusals(id, refresh), changes = new Changes(id, signal), proposals = new Proposals(id, signal, () => changes.check());

  function show() {
    refusals.show(r);
    const {refusals: _, ...report} = r;
    if (shown === (shown = JSON.stringify(report))) return;
    fill(head,
      h('div', h('h1', h('a.muted', {href: '#/runs'}, 'Runs'), h('span.muted', ' / '), folderName(r.workspace)),
        h('p.muted', h('span.mono', id), r.tally && ` · ${r.tally}`)),
      statusBadge(r));
    fill(top, summary(r),
      !r.own_files && h('p.muted.remote', 'This console shows only the record. For the diff and the buttons, use ', h('code', 'cordon console'), ' on the machine where it ran.'),
      r.parts.filter(isUrgent).map(part));
    fill(rest, r.parts.slice(1).filter(p => !isUrgent(p)).map(part));
  }

  const loadFiles = () => Promise.all([proposals.load(r), changes.load(r)]);

  let asked = 0;
  async function refresh() {
    const turn = ++asked, now = await get('run', {id}, signal), was = r.state;
    if (turn < asked) return; // a later one knows better
    r = now;
    show();
    if (r.state !== was) await loadFiles();
  }

  show();
  fill(page, head, top, refusals.element, proposals.element, changes.element, rest);
  await loadFiles();
  poll(signal, () => r.state === 'running' && refresh());
}
