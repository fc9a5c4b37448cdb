import {get, poll} from './api.js';
import {followRequests} from './approvals.js';
import {fill, h} from './dom.js';
import {action, announce, counted, failure, folderName, outcomeName, runLink, tally} from './parts.js';
import {excerpt, isBlock, revealMark, stepElement} from './step.js';
import {Thread} from './thread.js';

// A Timeline shows a window of a session's steps, and ties the selected block to its source.
class Timeline {
  list = h('ol.steps');
  // distant holds the source of the selected block while that lies before the window.
  distant = h('ol.steps.distant');
  steps = new Map();
  queue = Promise.resolve();

  constructor(id, signal) {
    Object.assign(this, {id, signal});
    this.earlier = h('p.gap', action('button', 'Show earlier steps', () => this.inTurn(() => this.loadEarlier())));
    this.later = h('p.gap', {hidden: ''}, action('button', 'Show later steps', () => this.inTurn(() => this.loadLater())));
    this.frame = h('div.timeline', this.distant, this.earlier, this.list, this.later);
    this.thread = new Thread(this.frame, signal);
    this.frame.append(this.thread.element);
    this.heading = h('header.heading');
  }

  // inTurn runs one change of the window at a time.
  inTurn(change) {
    const done = this.queue.then(change);
    this.queue = done.catch(() => {});
    return done;
  }

  async load(query, {afresh = false} = {}) {
    const found = await get('timeline', {session: this.id, ...query}, this.signal);
    const s = found.session;
    if (s.events !== this.events) {
      this.events = s.events;
      fill(this.heading,
        h('div', h('h1', h('a.muted', {href: '#/sessions'}, 'Sessions'), h('span.muted', ' / '), folderName(s.workspace)),
          h('p.muted', h('span.mono', s.id), s.workspace && [' in ', h('span.mono', s.workspace)], s.end_user && ` for ${s.end_user}`, ' · ', counted(s.events, 'event'),
            /^run-[^@]+$/.test(s.id) && [' · ', h('a.link', {href: runLink(s.id)}, 'The run’s report')])),
        h('div.badges', tally(s.counts, (outcome, text) =>
          h('button.badge', {type: 'button', 'data-outcome': outcome, title: 'Go to the next of these', onclick: () => this.move({forward: true, outcome})}, text))));
    }
    if (afresh) {
      this.selected = null;
      this.cite(null);
      this.steps.clear();
      fill(this.list);
    }
    found.elements = found.steps.filter(step => !this.steps.has(step.id)).map(step => this.admit(step));
    return found;
  }

  admit(step) {
    const element = stepElement(step, () => this.jump(step));
    this.steps.set(step.id, {step, element});
    if (isBlock(step)) element.addEventListener('focusin', () => this.select(step));
    return element;
  }

  // open shows the latest steps, or those around the step wanted.
  async open(wanted) {
    const found = await this.load({before: wanted && wanted + 1}, {afresh: true});
    this.list.append(...found.elements);
    this.earlier.hidden = !found.more;
    if (wanted) await this.loadLater();
    return this.steps.get(wanted)?.step ?? found.steps.findLast(isBlock) ?? found.steps.at(-1);
  }

  // find asks the server for the nearest block, or step of an outcome, since the window may not hold it.
  async find(query) {
    return (await get('block', {session: this.id, ...query}, this.signal)).id;
  }

  // move goes from the focused step to the next or previous block, and starts over at the end.
  move({forward, outcome}) {
    this.inTurn(async () => {
      const here = Number(document.activeElement.closest('.step')?.dataset.id ?? (outcome && this.reached));
      const id = here && await this.find({[forward ? 'after' : 'before']: here, forward, outcome}) || await this.find({forward, outcome});
      if (id) await this.reach(id);
    }).catch(error => this.signal.aborted || announce(error.message));
  }

  async reach(id) {
    if (!this.steps.has(id)) await this.open(id);
    const {step, element} = this.steps.get(this.reached = id);
    element.querySelector('summary').focus({preventScroll: true});
    if (isBlock(step)) await this.select(step);
    element.scrollIntoView({block: 'center'});
  }

  async loadEarlier() {
    const found = await this.load({before: this.list.firstChild?.dataset.id});
    this.list.prepend(...found.elements);
    this.earlier.hidden = !found.more;
    this.cite(this.source);
    found.elements.at(-1)?.querySelector('summary').focus();
  }

  async loadLater() {
    const found = await this.load({after: this.list.lastChild?.dataset.id});
    this.list.append(...found.elements);
    this.later.hidden = !found.more;
    return found;
  }

  // follow adds new steps. It moves the page only for a reader who is at its end.
  async follow() {
    if (!this.later.hidden) return;
    const atEnd = innerHeight + scrollY >= document.body.scrollHeight - 80;
    const {steps, elements} = await this.loadLater();
    const block = steps.findLast(isBlock);
    if (block) announce(`${block.title}: ${outcomeName(block.outcome)}`);
    if (!atEnd) return;
    if (block) await this.select(block);
    elements.at(-1)?.scrollIntoView({block: 'nearest'});
  }

  select(step) {
    if (this.selected !== step) {
      this.steps.get(this.selected?.id)?.element.classList.remove('selected');
      this.selected = step;
      this.steps.get(step.id).element.classList.add('selected');
      this.tracing = this.trace(step);
    }
    return this.tracing;
  }

  async trace(step) {
    let source, problem;
    try {
      if (step.grounds.origin) ({source} = await get('source', {id: step.id}, this.signal));
    } catch (error) {
      problem = error;
    }
    if (this.selected !== step) return;
    // A source that opens above the block must not push it from under the pointer.
    const {element} = this.steps.get(step.id), top = element.getBoundingClientRect().top;
    this.cite(source);
    scrollBy(0, element.getBoundingClientRect().top - top);
    element.querySelector('.failure')?.remove();
    if (problem) element.querySelector('.body').append(failure(problem));
  }

  // cite shows source, a step whose text has the passage marked, in place of its plain self.
  cite(source) {
    this.uncite?.();
    Object.assign(this, {source, uncite: null, cited: null});
    if (source) {
      const element = this.cited = this.steps.get(source.id)?.element ?? this.distant.appendChild(stepElement(source));
      const block = this.selected.id, whole = async () => (await get('source', {id: block, whole: true})).source;
      const plain = element.querySelector('pre.text'), marked = excerpt(source, whole);
      plain?.replaceWith(marked);
      element.querySelector('details').open = true;
      element.classList.add('cited');
      revealMark(marked);
      this.uncite = () => {
        if (plain) marked.replaceWith(plain);
        element.classList.remove('cited');
        fill(this.distant);
      };
    }
    this.thread.tie(this.steps.get(this.selected?.id)?.element, this.cited);
  }

  async jump(step) {
    await this.select(step);
    if (!this.cited) {
      const body = this.steps.get(step.id).element.querySelector('.body');
      if (!body.querySelector('.failure')) body.append(failure(new Error('That text was not found among this session’s records.')));
      return;
    }
    this.cited.querySelector('details').open = true;
    this.cited.querySelector('summary').focus({preventScroll: true});
    this.cited.scrollIntoView({block: 'center'});
  }
}

export async function timeline(page, query, signal) {
  const view = new Timeline(query.get('id'), signal);
  const outcome = query.get('outcome');
  const first = await view.open(outcome ? await view.find({outcome}) : Number(query.get('step')));
  const waiting = h('ul.stack.waiting');
  await followRequests(waiting, signal, approval => approval.session === view.id);
  fill(page, view.heading, view.frame, waiting);
  if (first) {
    await view.select(first);
    view.steps.get(first.id).element.scrollIntoView({block: 'nearest'});
  }
  addEventListener('block', event => view.move(event.detail), {signal});
  poll(signal, () => view.inTurn(() => view.follow()));
}
