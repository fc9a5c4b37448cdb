import {get, poll, post} from './api.js';
import {fill, h} from './dom.js';
import {answered, approves, choices, grounds, ruleTag} from './grounds.js';
import {action, badge, empty, folderName, heading, keepHeight, timelineLink} from './parts.js';

// A Request is the card of one call. It keeps its place once answered, and then
// shows what the call's own process made of the answer.
class Request {
  status = h('span');
  answers = h('div.answers');

  constructor(approval, signal) {
    const {id, title, agent, session, workspace, client, end_user: endUser, text, grounds: g} = approval;
    Object.assign(this, {id, signal, expires: performance.now() + approval.seconds_left * 1000});
    const choice = (selector, label, answer) => action(selector, label, () => this.answer(answer));
    this.choices = [
      choice('button.primary', 'Allow once', 'once'),
      approval.lasting.map(answer => choice('button', choices[answer], answer)),
      choice('button.danger', 'Deny', 'deny')];
    this.element = h('li.card.request', {tabindex: -1, 'data-item': '', 'data-id': id},
      h('header', h('b', title), agent && h('span.trait', 'subagent ', agent),
        h('a', {href: timelineLink(session)}, folderName(workspace), client && ` on ${client}`, endUser && ` for ${endUser}`), ruleTag(g), this.status),
      h('div.body', text && h('pre.text', text), grounds(g, {remedyLabel: approval.lasting.includes('always') ? '“Always” runs' : undefined})),
      this.answers);
  }

  async answer(answer) {
    try {
      this.show(await post('answer', {id: this.id, answer}));
    } catch (error) {
      if (![404, 409].includes(error.status)) throw error;
      this.late = true;
      await this.refresh();
    }
    this.element.focus();
  }

  // wait is for as long as the call is listed.
  wait() {
    if (this.taken) return; // the list is older than the answer
    if (this.said !== '') fill(this.answers, this.choices);
    this.said = '';
    this.element.dataset.outcome = 'ask';
    const left = Math.max(0, Math.round((this.expires - performance.now()) / 1000));
    fill(this.status, badge('ask', `${Math.floor(left / 60)}:${String(left % 60).padStart(2, '0')} left`));
  }

  async refresh() {
    try {
      this.show(await get('approval', {id: this.id}, this.signal));
    } catch (error) {
      if (error.status !== 404) throw error;
      this.say('undecided', 'Gone', 'This call’s records were pruned or erased.');
      this.settled = true;
    }
  }

  show({answer, by, result, cause, abandoned}) {
    if (this.settled) return;
    this.taken ||= Boolean(answer);
    this.settled = Boolean(result);
    if (result) {
      this.say(approves(result) ? 'approved' : 'deny', undefined, answered(answer || result, by, result), cause);
    } else if (abandoned) {
      this.say('undecided', 'No effect', 'The process in which this call waited has ended, so no answer reaches it. If the call was sent again, it has another card.');
    } else if (answer) {
      this.say('pending', 'Answered', 'Waiting for the result…');
    }
  }

  say(outcome, label, text, cause) {
    if (this.late) text = 'Your answer came too late. ' + text;
    if (text === this.said) return;
    keepHeight(this.element);
    this.element.dataset.outcome = outcome;
    fill(this.status, badge(outcome, label));
    fill(this.answers, h('span', {role: 'status'}, this.said = text, cause && h('p.muted', cause)));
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
      const request = wanted(approval) && new Request(approval, signal);
      requests.set(id, request);
      if (request) list.append(request.element);
    }
    for (const [id, request] of requests) {
      if (!request || request.settled) continue;
      if (waiting.has(id)) request.wait();
      else await request.refresh();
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
