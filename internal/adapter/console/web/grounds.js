// Why a call was stopped. The timeline and the approvals both show it.
import {h} from './dom.js';
import {command, facts} from './parts.js';

const settings = {
  field: 'a field',
  prose: 'its prose',
  request: 'a request',
  injection: 'an injection',
};

function origin({value, source, setting, passage}, jump) {
  if (setting === 'prompt') return ['You wrote ', h('code', value), '.'];
  const place = jump ? h('button.link', {type: 'button', 'data-origin': '', onclick: jump}, source) : h('strong', source);
  return [h('p', place, `, where ${settings[setting]} holds `, h('code', value)), passage && h('blockquote', passage)];
}

function effects(list) {
  return h('ul.effects', list.map(e => h('li', h('b', e.kind), ' ', h('code', e.target), e.traits?.map(t => [' ', h('span.trait', t)]))));
}

// grounds shows a decision. jump, if given, leads to the text that it came from.
export function grounds(g, {jump, remedyLabel = 'To allow'} = {}) {
  const source = g.origin && origin(g.origin, jump);
  return [
    g.reason && h('p.reason', g.reason),
    facts([
      ['Came from', source],
      ['Would', g.effects?.length && effects(g.effects)],
      ['Judge', g.judged?.join('; ')],
      [remedyLabel, g.remedy && command(g.remedy)],
    ]),
  ];
}

const allowed = {once: 'Allowed once', session: 'Allowed for the session', run: 'Allowed for the run', workspace: 'Allowed in the workspace', always: 'Allowed for good'};
export const choices = {once: 'Allow once', session: 'For this session', run: 'For this run', workspace: 'In this workspace', always: 'Always'};

export const approves = answer => Object.hasOwn(allowed, answer);

// answered words what came of an answer. result is the answer that took effect, if that is known.
export function answered(answer, by, result) {
  if (answer === 'unanswered') return 'Denied, since nobody answered in time.';
  const who = by ? ` by ${by}` : '';
  if (!approves(answer)) return `Denied${who}.`;
  if (result === answer) return `${allowed[answer]}${who}.`;
  const choice = `“${choices[answer]}” was chosen${who}`;
  return result ? `${allowed[result] ?? 'Denied'}, though ${choice}.` : choice + '.';
}

export const ruleTag = g => g.rule && h('span.rule', g.rule, g.owasp && ` · ${g.owasp}`);
