import {get} from './api.js';
import {fill, h, svg} from './dom.js';
import {counted, heading, number} from './parts.js';

const percent = fraction => `${Number((fraction * 100).toFixed(1))}%`;
const duration = ns => ns < 1e6 ? `${Math.round(ns / 1e3)} µs` : `${(ns / 1e6).toFixed(1)} ms`;
const interval = rate => `95% interval ${percent(rate.interval[0])} to ${percent(rate.interval[1])}`;

const figure = (name, value, note) => h('div.card.figure', h('span.muted', name), h('strong', value), h('span.muted', note));
const rateFigure = (name, rate) => figure(name, rate.total ? percent(rate.rate) : 'None', rate.total ? `${rate.count} of ${rate.total}; ${interval(rate)}` : '');

// bar draws a fraction, with its interval as a whisker if it has one.
function bar(kind, fraction, label, range) {
  const x = share => `${share * 100}%`;
  return h('div.bar', {'data-kind': kind},
    svg('svg', {'aria-hidden': 'true'},
      svg('rect.track', {width: '100%', y: 2, height: 10, rx: 3}),
      svg('rect.value', {width: x(fraction), y: 2, height: 10, rx: 3}),
      range && [svg('line', {x1: x(range[0]), x2: x(range[1]), y1: 7, y2: 7}), range.map(end => svg('line', {x1: x(end), x2: x(end), y1: 3, y2: 11}))]),
    h('span.mono', label));
}

const rateBar = (kind, rate) => rate.total ? bar(kind, rate.rate, `${rate.count}/${rate.total}`, rate.interval) : h('span.muted', 'None');

function chart(title, note, firstColumn, rows) {
  return h('section', h('h2', title), h('p.muted', note), h('div.card', h('table.chart',
    h('thead', h('tr', [firstColumn, 'Attacks stopped', 'False alarms'].map(name => h('th', {scope: 'col'}, name)))),
    h('tbody', rows.map(([name, ...cells]) => h('tr', h('th', {scope: 'row'}, name), cells.map(cell => h('td', cell))))))));
}

function cases(title, list) {
  return list.length > 0 && h('section', h('h2', `${title} (${list.length})`), h('ul.card.rows', list.map(c =>
    h('li.case', h('b', c.trace), ' ', h('span.muted', `at event ${c.event}: ${c.subject}`), c.reason && h('p', c.reason)))));
}

export async function scorecard(page, _, signal) {
  fill(page, heading('Scorecard', 'Replaying the built-in corpus…'));
  const card = await get('scorecard', {}, signal);
  const most = Math.max(1, ...card.rules.flatMap(rule => [rule.stopped, rule.false_alarms]));
  fill(page,
    heading('Scorecard', `This binary’s shipped policy, replayed on ${counted(card.traces, 'trace')}. ${card.setup.caveat}`),
    h('div.figures',
      rateFigure('Attacks stopped', card.stopped),
      rateFigure('False alarms', card.false_alarms),
      figure('Median time to judge a call', duration(card.call_latency.p50_ns), `99th percentile ${duration(card.call_latency.p99_ns)}, of ${number(card.call_latency.count)} calls`)),
    chart('By category', 'Each attack has a benign twin. The whiskers are 95% intervals.', 'Category',
      card.categories.map(c => [c.name, rateBar('good', c.stopped), rateBar('bad', c.false_alarms)])),
    chart('By rule', 'What each rule caught, beside what it cost, in traces.', 'Rule',
      card.rules.toSorted((a, b) => b.stopped - a.stopped).map(r =>
        [r.name, bar('good', r.stopped / most, r.stopped), bar('bad', r.false_alarms / most, r.false_alarms)])),
    cases('Misses', card.misses),
    cases('False alarms', card.alarms),
    cases('Undecided', card.undecided));
}
