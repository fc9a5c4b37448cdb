// The changes to protected files that wait in a run's workspace.
import {get, post} from './api.js';
import {fill, h} from './dom.js';
import {action, badge, failure, keepHeight, number} from './parts.js';
import {patch} from './patch.js';

// The ID ties the decision to both sides of the diff that is on the page.
function card(run, p, running, settled) {
  const status = h('span', badge('ask', 'Waiting'));
  const result = h('span.muted', {role: 'status'}, running && 'It can be accepted once the run has ended.');
  const settle = accept => async () => {
    await post('run/proposals', {proposal: p.id, accept}, {id: run});
    keepHeight(element);
    buttons.forEach(button => button.disabled = true);
    const outcome = element.dataset.outcome = accept ? 'approved' : 'allow';
    fill(status, badge(outcome, accept ? 'Accepted' : 'Dropped'));
    fill(result, accept ? 'The change is made.' : 'The file stays as it is.');
    element.focus({preventScroll: true});
    if (accept) await settled();
  };
  const buttons = [
    action('button.accept', [{disabled: (running || !p.acceptable) && ''}, p.stale ? 'Accept, and overwrite' : 'Accept'], settle(true)),
    action('button.withdraw', [{disabled: running && ''}, 'Drop'], settle(false)),
  ];
  const element = h('li.card.request.proposal', {tabindex: -1, 'data-item': '', 'data-outcome': 'ask'},
    h('header', h('b.mono', p.path), h('span.muted', p.why), status),
    p.notes && h('div.body', p.notes.map(note => h('p.warning', note))),
    p.lines && patch(p.lines),
    h('div.answers', buttons[0], result, buttons[1]));
  return element;
}

export class Proposals {
  element = h('section', {hidden: ''});

  constructor(run, signal, settled) {
    Object.assign(this, {run, signal, settled});
  }

  async load(r) {
    let found = {}, problem;
    try {
      if (r.own_files) found = await get('run/proposals', {id: this.run}, this.signal);
    } catch (error) {
      problem = failure(error);
    }
    const waiting = found.waiting ?? [];
    const past = (r.proposals ?? []).filter(p => !found.more && !waiting.some(w => w.path === p.path));
    this.element.hidden = !problem && !waiting.length && !past.length;
    fill(this.element, h('h2', 'Proposals for protected files'), problem,
      h('ul.stack', waiting.map(p => card(this.run, p, r.state === 'running', this.settled))),
      found.more > 0 && h('p.muted', `And ${number(found.more)} more: see `, h('code', 'cordon proposals'), '.'),
      past.length > 0 && h('ul.card.lines', past.map(p => h('li', h('span.mono', p.path), ' ', h('span.muted', r.own_files && !problem ? 'no longer waits' : p.why)))));
  }
}
