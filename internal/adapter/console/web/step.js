// One step of a timeline.
import {get} from './api.js';
import {fill, h} from './dom.js';
import {answered, grounds, ruleTag} from './grounds.js';
import {action, badge, clock, counted, icon} from './parts.js';

export const isBlock = step => !['allow', 'warn'].includes(step.outcome);

// excerpt shows a text's runs: plain, flagged by the scanner, cited by a block, or left out.
// whole fetches more of them, with the same marks.
export function excerpt(step, whole = () => get('step', {id: step.id})) {
  const pre = h('pre.text', {tabindex: 0});
  const more = () => action('button.link', 'Show more', async () => {
    show((await whole()).text, false).focus();
    revealMark(pre);
  });
  const show = (runs, expandable) => fill(pre, runs.map(run => {
    if (run.omitted) return h('span.omitted', counted(run.omitted, 'byte'), ' left out', expandable && [' · ', more()]);
    return run.mark ? h('mark', {'data-mark': run.mark}, run.text) : run.text;
  }));
  return show(step.text, true);
}

export function revealMark(pre) {
  const mark = pre.querySelector('[data-mark=cited]') ?? pre.querySelector('mark');
  if (mark) pre.scrollTop = mark.offsetTop - 48;
}

export function stepElement(step, jump) {
  const block = isBlock(step);
  // An answer repeats the call that was asked about, so one line says enough.
  const {answer, answered_by: by} = step.grounds;
  // The record comes before any rule that the answer writes, and so cannot vouch for it.
  const result = step.outcome !== 'approved' ? 'deny' : ['once', 'session'].includes(answer) && answer;
  const line = [
    h('b', step.title),
    step.agent && h('span.trait', 'subagent ', step.agent),
    step.failed && h('span.trait', 'failed'),
    step.unasked && h('span.trait', 'nobody could be asked'),
    h('span.clip.subject', {'data-kind': !answer && step.kind}, answer ? answered(answer, by, result) : step.subject),
    ruleTag(step.grounds),
    step.outcome !== 'allow' && badge(step.outcome),
    clock(step.time),
  ];
  const body = h('div.body', step.text?.length > 0 && excerpt(step), block && grounds(step.grounds, {jump}),
    step.traceparent && h('p.muted', 'Trace ', h('span.mono', step.traceparent.split('-')[1])));
  const open = step.outcome !== 'allow' && !answer || step.kind === 'user_prompt';
  return h('li.step', {'data-id': step.id, 'data-outcome': step.outcome, 'data-kind': step.kind},
    h('span.node', icon({deny: 'deny', undecided: 'deny', ask: 'ask', approved: 'check'}[step.outcome] ?? step.kind)),
    h('details', {open: open && ''}, h('summary', {'data-item': ''}, line), body));
}
