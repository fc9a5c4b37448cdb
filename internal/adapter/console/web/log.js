import {get, poll} from './api.js';
import {add, fill, h} from './dom.js';
import {action, badge, clock, empty, filterField, filters, folderName, heading, notable, outcomeName, timelineLink} from './parts.js';

// A tab that is left open drops its oldest rows beyond this.
const mostRows = 2000;

function row(entry) {
  return h('li', {'data-id': entry.id}, h('a.entry', {href: timelineLink(entry.session, entry.id), 'data-item': ''},
    h('span.muted.mono', clock(entry.time, true)),
    h('span', badge(entry.outcome)),
    h('span.clip.subject', h('b', entry.title), ' ', h('span.mono', entry.subject)),
    h('span.clip.rule', entry.rule),
    h('span.clip.muted.whose', {title: entry.session}, h('span.clip', entry.end_user ?? folderName(entry.workspace)), h('span.clip.mono', entry.session))));
}

function outcomeField(query) {
  const option = (value, label) => h('option', {value, selected: value === query.get('outcome') && ''}, label);
  return h('select', {name: 'outcome', 'aria-label': 'Outcome'},
    option('', 'All but passed'), option('all', 'Everything'), ['allow', ...notable, 'erased'].map(outcome => option(outcome, outcomeName(outcome))));
}

export async function log(page, query, signal) {
  const filter = Object.fromEntries(query);
  const list = h('ul.card.rows');
  const none = empty('check', query.size ? 'Nothing matches' : 'Nothing was stopped or warned about', 'New records appear here as they are written.');
  const older = h('p.centre', action('button', 'Show older records', async () => {
    const found = await get('log', {...filter, before: list.lastChild.dataset.id}, signal);
    add(list, found.entries.map(row));
    older.hidden = !found.more;
  }));
  let cursor;

  async function update() {
    const found = await get('log', {...filter, after: cursor}, signal);
    // With more news than one page holds, start afresh rather than leave a gap.
    if (found.more || cursor === undefined) {
      fill(list);
      older.hidden = !found.more;
    }
    cursor = found.cursor;
    list.prepend(...found.entries.map(row));
    while (found.entries.length && list.children.length > mostRows) {
      list.lastChild.remove();
      older.hidden = false;
    }
    none.hidden = list.children.length > 0;
  }

  await update();
  const form = filters('log', filterField('session', 'Session or folder', query), filterField('end_user', 'End user', query),
    filterField('rule', 'Rule', query), filterField('tool', 'Tool', query), outcomeField(query));
  fill(page, heading('Log', 'One record a decision, with secrets redacted.', form), list, none, older);
  poll(signal, update);
}
