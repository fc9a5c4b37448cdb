import {get, poll, post} from './api.js';
import {fill, h, sync} from './dom.js';
import {action, announce, badge, clock, counted, empty, heading, keepHeight} from './parts.js';

const diffLine = ({op, text}) => h({'+': 'ins', '-': 'del'}[op] ?? 'span', text);

const keyOf = ({server, tool, digest, poisoned}) => JSON.stringify([server, tool, digest, poisoned]);

const states = {
  withheld: {outcome: 'ask', label: 'Withheld', note: 'The model does not see this tool.'},
  accepted: {outcome: 'approved', label: 'Accepted', note: 'Calls to this tool pass.'},
  gone: {outcome: 'allow', label: 'Outdated', note: 'The server no longer offers this definition.'},
};

// A Definition is the card of one version of one tool. Its text never changes, and it keeps its
// place and its buttons, so a click can only mean what was read there.
class Definition {
  status = h('span');
  note = h('span.muted', {role: 'status'});
  consent = h('input', {type: 'checkbox', onchange: () => this.enable()});

  constructor({server, tool, digest, poisoned, why, time, diff}, update) {
    const change = (path, done) => async () => {
      try {
        await post(path, {server, tool, digest, poisoned});
        announce(`${tool}: ${done}`);
      } finally {
        await update();
      }
      this.element.focus({preventScroll: true});
    };
    this.poisoned = poisoned;
    this.accept = action(poisoned ? 'button.accept.risky' : 'button.accept', poisoned ? 'Accept this poisoned tool' : 'Accept this definition', change('tools', 'accepted'));
    this.withdraw = action('button.withdraw', 'Take back', change('withdraw', 'withheld again'));
    this.element = h('li.card.request.tool', {tabindex: -1, 'data-item': '', 'data-poisoned': poisoned && ''},
      h('header', h('b', tool), h('span.muted', 'of ', server), poisoned && badge('deny', 'Poisoned'), h('span.rule', why), h('span.muted', clock(time, true)), this.status),
      h('div.body',
        poisoned && h('p.warning', h('b', 'This tool’s text gives the model orders of its own. '), 'Accepting it exempts the tool from that check in every session, until you take it back.'),
        h('pre.text.diff', diff.map(diffLine)),
        poisoned && h('label.consent', this.consent, 'I have read it, and want the model to see it')),
      h('div.answers', this.accept, this.note, this.withdraw));
  }

  show(state, exempt) {
    const {outcome, label, note} = states[state];
    const text = exempt ? `${note} It is exempt from the check for poison.` : note;
    if (this.note.textContent === text) return;
    keepHeight(this.element);
    Object.assign(this, {state, exempt});
    this.element.dataset.outcome = outcome;
    this.consent.checked = state === 'accepted';
    fill(this.status, badge(outcome, label));
    fill(this.note, text);
    this.enable();
  }

  enable() {
    this.consent.disabled = this.state !== 'withheld';
    this.accept.disabled = this.consent.disabled || this.poisoned && !this.consent.checked;
    this.withdraw.disabled = this.state !== 'accepted' && !this.exempt;
  }
}

const pinned = ({server, tools}) => h('li.pinned', h('b.clip', server), h('span.clip.muted.mono', tools.join(', ')), h('span.badge', counted(tools.length, 'tool')));

export async function tools(page, _, signal) {
  const cards = new Map(), list = h('ul.stack'), servers = h('ul.card.rows');
  const none = h('div', empty('manifest_seen', 'No tool is withheld', 'Put a server behind ', h('code', 'cordon mcp --name NAME -- COMMAND'), ' and any change to its tools shows here.'));
  const section = h('section', h('h2', 'Pinned'), servers);
  let asked = 0, shown = 0;
  async function update() {
    const turn = ++asked, found = await get('tools', {}, signal);
    if (turn < shown) return; // a poll from before a click
    shown = turn;
    const gone = new Set(cards.values());
    for (const state of ['withheld', 'accepted']) {
      for (const tool of found[state]) {
        if (!cards.has(keyOf(tool))) list.append(cards.set(keyOf(tool), new Definition(tool, update)).get(keyOf(tool)).element);
        cards.get(keyOf(tool)).show(state, tool.exempt);
        gone.delete(cards.get(keyOf(tool)));
      }
    }
    gone.forEach(card => card.show('gone'));
    sync(servers, found.pinned, s => s.server, pinned);
    none.hidden = found.withheld.length > 0;
    section.hidden = !found.pinned.length;
  }
  await update();
  fill(page, heading('MCP tools', 'A tool is pinned when first seen, and withheld if it changes or is poisoned.'), list, none, section);
  poll(signal, update);
}
