// The frame around the pages: signing in, routing, the theme and the count of waiting calls.
import {events, get, poll, token} from './api.js';
import {approvals} from './approvals.js';
import {fill, h} from './dom.js';
import './keys.js';
import {log} from './log.js';
import {announce, counted, empty, failure} from './parts.js';
import {run} from './run.js';
import {runs} from './runs.js';
import {scorecard} from './scorecard.js';
import {sessions} from './sessions.js';
import {timeline} from './timeline.js';
import {tools} from './tools.js';

// A page fills its element, and keeps it up to date until its signal ends.
const pages = {
  runs: {show: runs, title: 'Runs'},
  run: {show: run, title: 'Run', tab: 'runs'},
  sessions: {show: sessions, title: 'Sessions'},
  session: {show: timeline, title: 'Timeline', tab: 'sessions'},
  approvals: {show: approvals, title: 'Approvals'},
  log: {show: log, title: 'Log'},
  tools: {show: tools, title: 'MCP tools'},
  scorecard: {show: scorecard, title: 'Scorecard'},
};

const $ = selector => document.querySelector(selector);
let visit = new AbortController(), title = '', waiting = 0, opened;

function showTitle() {
  document.title = `${waiting ? `(${waiting}) ` : ''}${title} · Cordon`;
}

function begin(name, signedIn) {
  visit.abort();
  visit = new AbortController();
  title = name;
  showTitle();
  for (const part of ['nav', '#live', '#sign-out']) $(part).hidden = !signedIn;
  const page = h('div.page');
  fill($('main'), page);
  return page;
}

async function countWaiting(signal) {
  const status = await get('status', {}, signal), now = status.waiting;
  // Another store has taken the place of the one that the page shows.
  const stale = opened !== undefined && opened !== status.opened;
  opened = status.opened;
  if (stale) return void route();
  if (now > waiting) announce(`${counted(now, 'call')} waiting for approval`);
  waiting = now;
  fill($('#waiting'), waiting).hidden = !waiting;
  showTitle();
}

async function route() {
  // A fragment reaches no server and no log. It leaves the address bar at once.
  if (location.hash.startsWith('#token=')) {
    token.set(location.hash.slice('#token='.length));
    history.replaceState(null, '', '#/sessions');
  }
  if (!token.get()) {
    token.borrow();
    return signIn();
  }
  const [, path, query] = location.hash.match(/^#\/(\w*)\??(.*)/) ?? [];
  const name = Object.hasOwn(pages, path) ? path : 'sessions';
  const page = begin(pages[name].title, true), {signal} = visit;
  for (const link of document.querySelectorAll('nav a')) {
    link.ariaCurrent = link.hash === '#/' + (pages[name].tab ?? name) ? 'page' : null;
  }
  scrollTo(0, 0);
  $('main').focus({preventScroll: true});
  countWaiting(signal).catch(() => {}); // the poll reports a lasting failure
  poll(signal, () => countWaiting(signal), {always: true});
  page.ariaBusy = 'true';
  try {
    await pages[name].show(page, new URLSearchParams(query), signal);
  } catch (error) {
    fill(page, h('div.broken', empty('deny', 'This page could not be loaded', error.message)), h('p.centre', h('button', {onclick: route}, 'Try again')));
  }
  page.ariaBusy = null;
}

function signIn(problem) {
  token.forget();
  waiting = 0;
  const field = h('input', {id: 'token', type: 'password', autocomplete: 'off', required: '', pattern: '\\s*[!-~]+\\s*'});
  const onsubmit = event => {
    event.preventDefault();
    token.set(field.value.trim());
    route();
  };
  fill(begin('Sign in', false), h('form.card.sign-in', {onsubmit},
    h('h1', 'Sign in'),
    h('p.muted', 'Open the link that ', h('code', 'cordon console'), ' printed, or paste an admin token of ', h('code', 'cordon serve'), '. Only the open tabs keep it.'),
    h('label', {for: 'token'}, 'Token'), field,
    problem && failure(new Error(problem)),
    h('button.primary', 'Sign in')));
  field.focus();
}

events.addEventListener('refused', event => signIn(event.detail));
events.addEventListener('borrowed', route);
events.addEventListener('trouble', ({detail}) => {
  fill($('#trouble'), detail && [h('b', 'This page may be out of date, and keeps trying. '), detail]).hidden = !detail;
  fill($('#live'), detail ? 'Offline' : 'Live').classList.toggle('offline', Boolean(detail));
});

const root = document.documentElement;
root.dataset.theme = localStorage.getItem('theme') ?? '';
$('#theme').onclick = () => {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const next = (root.dataset.theme || system) === 'dark' ? 'light' : 'dark';
  localStorage.setItem('theme', root.dataset.theme = next === system ? '' : next);
};
$('#sign-out').onclick = token.signOut;
$('#skip').onclick = () => $('main').focus();
addEventListener('hashchange', route);
route();
