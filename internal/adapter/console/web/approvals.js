import {get, poll, post} from './api.js';
import {fill, h} from './dom.js';
import {answered, grounds, ruleTag} from './grounds.js';
import {action, badge, empty, folderName, heading, timelineLink} from './parts.js';

// A Request is the card of one call. It keeps its place and size once answered,
// so that the next call's buttons never slide under the pointer.
class Request {
  status = h('span');
  answers = h('div.answers');

  constructor(approval) {
    const {id, title, agent, session, workspace, client, end_user: endUser, text, grounds: g} = approval;
    Object.assign(this, {id, expires: performance.now() + approval.seconds_left * 1000});
    const choice = (selector, label, answer) => action(selector, label, async () => {
      this.settle(await post('answer', {id, answer}));
      this.element.focus();
    });
    fill(this.answers,
      choice('button.primary', 'Allow once', 'once'),
      g.remedy && [choice('button', 'For this session', 'session'), choice('button', 'Always', 'always')],
      choice('button.danger', 'Deny', 'deny'));
    this.element = h('li.card.request', {tabindex: -1, 'data-item': '', 'data-outcome': 'ask', 'data-id': id},
      h('header', h('b', title), agent && h('span.trait', 'subagent ', agent),
        h('a', {href: timelineLink(session)}, folderName(workspace), client && ` on ${client}`, endUser && ` for ${endUser}`), ruleTag(g), this.status),
      h('div.body', text && h('pre.text', text), grounds(g, {remedyLabel: '“Always” runs'})),
      this.answers);
  }

  tick() {
    const left = Math.max(0, Math.round((this.expires - performance.now()) / 1000));
    fill(this.status, badge('ask', `${Math.floor(left / 60)}:${String(left % 60).padStart(2, '0')} left`));
  }

  settle({answer, by}) {
    this.settled = true;
    this.element.style.minHeight = this.element.offsetHeight + 'px';
    const outcome = this.element.dataset.outcome = ['once', 'session', 'always'].includes(answer) ? 'approved' : 'deny';
    fill(this.status, badge(outcome));
    fill(this.answers, h('span', {role: 'status'}, answered(answer, by)));
  }
}

// followRequests keeps list filled with the calls that wait, the oldest first.
export async function followRequests(list, signal, wanted = () => true) {
  const requests = new Map();
  async function update() {
    const waiting = new Set(await get('approvals', {}, signal));
    for (const id of waiting) {
      if (requests.has(id)) continue;
      const approval = await get('approval', {id}, signal);
      const request = wanted(approval) && new Request(approval);
      requests.set(id, request);
      if (request) list.append(request.element);
    }
    for (const [id, request] of requests) {
      if (!request || request.settled) continue;
      if (waiting.has(id)) request.tick();
      else request.settle(await get('approval', {id}, signal));
    }
  }
  await update();
  poll(signal, update);
}

export async function approvals(page, _, signal) {
  const list = h('ul.stack');
  await followRequests(list, signal);
  fill(page, heading('Approvals', 'Calls that wait for you. No answer in time is a denial.'), list,
    empty('check', 'Nothing is waiting', 'When a rule asks about a call and the agent cannot ask you itself, the call can wait here: set ', h('code', 'approvals: {wait: 2m}'), ' in cordon.yaml. ', h('code', 'cordon approve'), ' answers from a terminal.'));
}
