// The small pieces that several pages share.
import {fill, h, svg} from './dom.js';

const outcomes = {
  allow: 'Passed', warn: 'Warned', shadow: 'Would stop', ask: 'Asked', approved: 'Approved', deny: 'Denied', undecided: 'Undecided', erased: 'Erased',
};

export const notable = ['deny', 'ask', 'approved', 'undecided', 'shadow', 'warn'];
export const outcomeName = outcome => outcomes[outcome] ?? outcome;
export const badge = (outcome, text = outcomeName(outcome)) => h('span.badge', {'data-outcome': outcome}, text);
export const tally = (counts, show = badge) => notable.filter(outcome => counts[outcome])
  .map(outcome => show(outcome, `${number(counts[outcome])} ${outcomeName(outcome).toLowerCase()}`));
export const number = n => n.toLocaleString('en');
export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
export const folderName = path => path?.split(/[\\/]/).findLast(Boolean) ?? 'No workspace';
export const timelineLink = (id, step) => '#/session?' + new URLSearchParams(step ? {id, step} : {id});
export const runLink = id => '#/run?' + new URLSearchParams({id});
export const announce = text => fill(document.getElementById('announcer'), text);

const icons = {
  user_prompt: 'M8 7.5a2.5 2.5 0 1 0 0-5 2.5 2.5 0 0 0 0 5zM3 13.5c.5-2.5 2.5-3.5 5-3.5s4.5 1 5 3.5',
  tool_call: 'M3.5 4.5 7 8l-3.5 3.5M8.5 12h4',
  tool_result: 'M4 2.5h5l3 3v8H4zM6.5 8h3M6.5 10.5h3',
  manifest_seen: 'M6 2v3M10 2v3M4 5h8v3a4 4 0 0 1-8 0zM8 12v2.5',
  subagent_spawn: 'M4 2.5v11M4 6c0 2.5 2 3 4 3h4.5M10.5 7l2 2-2 2',
  subagent_report: 'M12.5 3v3c0 2-1.5 3-3.5 3H3.5M6 6.5 3.5 9 6 11.5',
  deny: 'M4.5 4.5l7 7M11.5 4.5l-7 7',
  ask: 'M6 4v8M10 4v8',
  check: 'M3.5 8.5l3 3 6-7',
  dot: 'M8 6.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3z',
};

export const icon = name => svg('svg.icon', {viewBox: '0 0 16 16', 'aria-hidden': 'true'}, svg('path', {d: icons[name] ?? icons.dot}));

export const heading = (title, lead, ...tools) => h('header.heading', h('div', h('h1', title), lead && h('p.muted', lead)), tools);

export const empty = (iconName, title, ...advice) => h('div.empty', icon(iconName), h('h2', title), h('p.muted', advice));

export const failure = error => h('p.failure', {role: 'alert'}, error.message);

export function clock(iso, withDate = false) {
  const time = new Date(iso);
  const date = withDate && time.toDateString() !== new Date().toDateString() && time.toLocaleDateString([], {month: 'short', day: 'numeric'}) + ' ';
  return h('time', {datetime: iso, title: time.toLocaleString()}, date, time.toLocaleTimeString([], {hourCycle: 'h23'}));
}

export function ago(iso) {
  const minutes = Math.floor((Date.now() - new Date(iso)) / 60000);
  if (minutes < 1) return 'just now';
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}

// action is a button that runs one task at a time, and shows beside itself why it failed.
// It ignores the second half of a double click, whichever button got the first.
export function action(selector, label, task) {
  let problem;
  const button = h(selector, ...[label].flat(), {type: 'button', async onclick(event) {
    if (button.ariaBusy || event.detail > 1) return;
    button.ariaBusy = 'true';
    problem?.remove();
    try {
      await task(button);
    } catch (error) {
      button.parentElement?.append(problem = failure(error));
    }
    button.ariaBusy = null;
  }});
  return button;
}

// command shows a command line with a button that copies it.
export function command(line) {
  const code = h('code', line);
  // The clipboard would get the characters that the page only names.
  const safe = !code.firstElementChild && !line.includes('\n');
  return h('div.command', code, safe && navigator.clipboard && action('button.quiet', 'Copy', async button => {
    await navigator.clipboard.writeText(line);
    fill(button, 'Copied');
  }));
}

// filters is a form whose fields become the query of the page named.
export function filters(page, ...fields) {
  const form = h('form.filters', {role: 'search', onsubmit(event) {
    event.preventDefault();
    location.hash = `/${page}?` + new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, value.trim()]).filter(([, value]) => value));
  }}, fields, h('button', 'Filter'));
  return form;
}

export const filterField = (name, label, query) => h('input', {name, value: query.get(name), placeholder: label, 'aria-label': label, 'data-filter': '', size: Math.max(8, label.length - 2)});

// keepHeight stops a card from shrinking, so that the next one's buttons never slide under the pointer.
export function keepHeight(card) {
  if (card.isConnected) card.style.minHeight = card.offsetHeight + 'px';
}

export const facts = rows => h('dl.facts', rows.filter(([, value]) => value).map(([name, value]) => [h('dt', name), h('dd', value)]));
