// What a run was refused, with the buttons that lift each block.
import {post} from './api.js';
import {fill, h} from './dom.js';
import {action, badge, clock, command, facts, keepHeight, number, timelineLink} from './parts.js';

const scopes = {
  run: {label: 'For this run', where: 'for this run'},
  workspace: {label: 'In this workspace', where: 'in this workspace'},
  always: {label: 'Always', where: 'always'},
};

// A Refusal is the card of one block and its grants. It keeps its place and its buttons.
class Refusal {
  status = h('span');
  count = h('span.muted');
  result = h('span.muted', {role: 'status'});

  constructor(run, f, refresh) {
    const change = async (scope, revoke) => {
      try {
        const {changed, shortfalls} = await post('run/lift', {grants: f.grants, scope, revoke}, {id: run});
        const done = `${revoke ? 'No longer allowed' : changed ? 'Allowed' : 'It was already allowed'} ${scopes[scope].where}.`;
        fill(this.result, done, shortfalls.map(text => h('span.failure', ' But ', text)));
      } finally {
        await refresh();
      }
    };
    this.buttons = f.scopes.map(scope => [scope, action('button', [{'data-scope': scope}, scopes[scope].label], () => change(scope, false))]);
    this.revoke = action('button.withdraw', 'Take back', () => change(this.lifted.at(-1), true));
    this.element = h('li.card.request.refusal', {tabindex: -1, 'data-item': ''},
      h('header', h('b.mono', f.target), h('span.rule', `${f.by} · ${f.rule}`), this.count,
        f.session ? h('a', {href: timelineLink(f.session)}, clock(f.time, true)) : h('span.muted', clock(f.time, true)), this.status),
      h('div.body', f.reason && h('p.reason', f.reason),
        facts([['Lifting allows', f.scopes.length && h('ul', f.allows.map(text => h('li', h('code', text))))], ['To lift', !f.scopes.length && f.remedy && command(f.remedy)]])),
      f.scopes.length > 0 && h('div.answers', h('span.muted', 'Allow'), this.buttons.map(([, button]) => button), this.result, this.revoke));
  }

  show({count, asked, scopes: offered, lifted}) {
    if (this.shown === (this.shown = JSON.stringify([count, offered, lifted]))) return;
    keepHeight(this.element);
    this.lifted = lifted;
    const outcome = this.element.dataset.outcome = lifted.length ? 'approved' : 'deny';
    fill(this.status, badge(outcome, lifted.length ? `Allowed ${scopes[lifted.at(-1)].where}` : asked ? 'Not approved' : 'Denied'));
    fill(this.count, count > 1 && `${number(count)} times`);
    for (const [scope, button] of this.buttons) button.disabled = !offered.includes(scope) || lifted.includes(scope);
    this.revoke.disabled = !lifted.length;
  }

  // A refusal leaves the record if its call was approved after all.
  outdate() {
    this.shown = null;
    this.element.dataset.outcome = 'allow';
    fill(this.status, badge('allow', 'Outdated'));
    this.element.querySelectorAll('.answers button').forEach(button => button.disabled = true);
  }
}

export class Refusals {
  cards = new Map();
  list = h('ul.stack');
  warning = h('p.warning', 'The agent read an injection, which may have asked for what was refused. Allow only what you expected.');
  more = h('p.muted');
  element = h('section', h('h2', 'Refused'), this.warning, this.list, this.more);

  constructor(run, refresh) {
    Object.assign(this, {run, refresh});
  }

  show({refusals, injected, more}) {
    const gone = new Set(this.cards.values());
    for (const f of refusals) {
      const key = JSON.stringify([f.rule, f.target, f.grants]);
      if (!this.cards.has(key)) this.list.append(this.cards.set(key, new Refusal(this.run, f, this.refresh)).get(key).element);
      this.cards.get(key).show(f);
      gone.delete(this.cards.get(key));
    }
    gone.forEach(card => card.outdate());
    this.element.hidden = !this.cards.size;
    this.warning.hidden = !injected;
    fill(this.more, more?.refusals && `And ${number(more.refusals)} more, which the log has.`);
  }
}
