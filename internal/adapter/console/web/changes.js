// The files that a run changed: their diffs, and undo.
import {get} from './api.js';
import {fill, h} from './dom.js';
import {action, badge, counted, failure, number} from './parts.js';
import {patch} from './patch.js';
import {confirmUndo} from './undo.js';

const name = f => h('b.mono', f.from && `${f.from} → `, f.path);

export class Changes {
  element = h('section', {hidden: ''});
  files = [];

  constructor(run, signal) {
    Object.assign(this, {run, signal});
  }

  undoButton(selector, label, path) {
    return action(selector, label, () => confirmUndo(this.run, path, this.signal, () => this.check()));
  }

  file(f, running) {
    const body = h('div'), status = h('span.undone', {hidden: ''}, badge('approved', 'Undone'));
    const undo = this.undoButton('button.undo', [{disabled: running && '', 'aria-label': 'Undo ' + f.path}, 'Undo'], f.path);
    const showAll = action('button.link', 'Show more', async () => {
      const {files} = await get('run/diff', {id: this.run, path: f.path}, this.signal);
      show(files.find(file => file.path === f.path) ?? f, false);
    });
    const show = ({lines, omitted}, expandable) => fill(body, lines?.length > 0 && patch(lines),
      omitted > 0 && h('p.omitted', counted(omitted, 'line'), ' left out · ', expandable ? showAll : [h('code', 'cordon diff'), ' shows all']));
    show(f, true);
    this.files.push({f, status, undo});
    return h('li.card.request.file', {tabindex: -1, 'data-item': '', 'data-path': f.path},
      h('header', name(f), h('span.trait', f.change), f.added > 0 && h('span.added', '+', number(f.added)), f.removed > 0 && h('span.removed', '−', number(f.removed)),
        f.notes && h('span.muted', f.notes.join('; ')), h('span.end', status, undo)),
      body);
  }

  async load(r) {
    const running = r.state === 'running';
    let found, problem;
    try {
      if (r.own_files && !r.read_only) found = await get('run/diff', {id: this.run}, this.signal);
    } catch (error) {
      problem = failure(error);
    }
    this.files = [];
    const more = found ? found.more : r.more?.files;
    this.element.hidden = !found && !problem && !r.files;
    fill(this.element,
      h('header.heading', h('h2', running ? 'Changed so far' : 'Changed files'),
        found && (running ? action('button', 'Look again', () => this.load(r)) : this.undoButton('button.danger.undo-all', 'Undo the whole run'))),
      problem,
      found?.files.length === 0 && h('p.muted', 'No file was changed.'),
      found ? h('ul.stack', found.files.map(f => this.file(f, running))) : r.files && h('ul.card.lines', r.files.map(f => h('li', h('span.muted', f.change, ' '), name(f)))),
      more > 0 && h('p.muted', `And ${number(more)} more: see `, h('code', 'cordon diff'), '.'));
    if (found && !running) await this.check();
  }

  // check marks the files that are as before the run, by what an undo would still have to do.
  async check() {
    if (!this.files.length) return;
    const plan = await get('run/undo', {id: this.run}, this.signal).catch(() => null); // a button would say why
    if (!plan) return;
    const differing = new Set([...plan.steps, ...plan.failed ?? [], ...plan.left ?? []].map(item => item.path.replace(/\/$/, '')));
    const differs = path => path?.split('/').some((_, i, names) => differing.has(names.slice(0, i + 1).join('/')));
    for (const {f, status, undo} of this.files) {
      undo.disabled = !differs(f.path) && !differs(f.from);
      status.hidden = !undo.disabled;
    }
  }
}
