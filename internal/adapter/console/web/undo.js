// The dialog that shows what an undo would do, and then what it did.
import {get, post} from './api.js';
import {fill, h} from './dom.js';
import {action, command, counted, failure, number} from './parts.js';

const mostSteps = 500;

function steps(u) {
  const row = (label, text) => h('li', h('span.muted', label), h('span.mono', text));
  const rows = [
    ...(u.failed ?? []).map(item => h('li.failure', h('span', 'cannot'), h('span.mono', `${item.path} (${item.why})`))),
    ...(u.git ?? []).map(line => row('git', line)),
    ...u.steps.slice(0, mostSteps).map(item => row(item.why, item.path)),
    u.steps.length > mostSteps && row('', `and ${number(u.steps.length - mostSteps)} more`),
    u.in_git > 0 && row('git', `${counted(u.in_git, 'file')} of its own`),
    ...(u.left ?? []).slice(0, 5).map(item => row('left', `${item.path} (${item.why})`)),
  ];
  return h('ul.plan', {tabindex: 0}, rows);
}

// confirmUndo undoes path, or else the whole run, once the user has agreed to each step.
export async function confirmUndo(id, path, signal, changed) {
  const dialog = h('dialog.undoing', {'aria-labelledby': 'undo-title', onclose: () => dialog.remove()});
  const show = (title, parts, button) => {
    const close = action('button.close', button ? 'Cancel' : 'Close', () => dialog.close());
    fill(dialog, h('h2', {id: 'undo-title'}, title), parts, h('div.buttons', close, button));
    if (!dialog.open) document.querySelector('.page').appendChild(dialog).showModal();
    close.focus();
  };

  async function propose(problem) {
    const plan = await get('run/undo', {id, path}, signal);
    const idle = !plan.steps.length && !plan.in_git;
    show(idle ? 'Nothing to undo' : path ? ['Undo ', h('span.mono', path), '?'] : 'Undo the whole run?', [
      problem && failure(problem),
      !idle && h('p', 'This goes back to before the run, and so also takes back ', h('b', path ? 'later edits of it' : 'all that came later, your own edits too'), '. The present state is saved first.'),
      steps(plan),
    ], !idle && action('button.danger.confirm', 'Undo', () => carryOut(plan)));
  }

  async function carryOut({plan}) {
    try {
      const done = await post('run/undo', {plan}, {id, path});
      show(done.failed ? 'Not all of it was undone' : 'Undone', [steps(done),
        done.way_back > 0 && h('div', h('p.muted', 'To take this back, in the workspace:'), command(`cordon undo ${done.way_back}`))]);
    } catch (error) {
      if (error.status !== 409) throw error;
      await propose(error);
    } finally {
      await changed();
    }
  }

  await propose();
}
