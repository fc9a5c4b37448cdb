// The line from a block back to the passage that it came from.
import {fill, svg} from './dom.js';

export class Thread {
  element = svg('svg.thread', {'aria-hidden': 'true'});

  // frame is the positioned element that holds both ends and this.element.
  constructor(frame, signal) {
    this.frame = frame;
    const observer = new ResizeObserver(() => this.draw());
    observer.observe(frame);
    signal.addEventListener('abort', () => observer.disconnect());
    frame.addEventListener('scroll', () => this.draw(), {capture: true, passive: true});
  }

  tie(block, source) {
    this.ends = block && source && {block, source};
    this.draw();
  }

  draw() {
    fill(this.element);
    if (!this.ends) return;
    const frame = this.frame.getBoundingClientRect();
    const from = this.ends.block.querySelector('summary').getBoundingClientRect();
    const [x0, y0] = [from.right - frame.left, from.top + from.height / 2 - frame.top];
    const target = aim(this.ends.source);
    const [x1, y1] = [target.x - frame.left, target.y - frame.top];
    const lane = frame.width - 2, r = Math.min(12, lane - x0, Math.abs(y0 - y1) / 2);
    const turn = Math.sign(y1 - y0) * r; // a poisoned tool list is its own source
    fill(this.element,
      svg('path', {d: `M${x0} ${y0}H${lane - r}q${r} 0 ${r} ${turn}V${y1 - turn}q0 ${turn} ${-r} ${turn}H${x1 + 2}m6 -5l-6 5l6 5`}),
      svg('circle', {cx: x0, cy: y0, r: 4}));
  }
}

// aim returns the point at the edge of a step's text that is level with its cited passage.
function aim(step) {
  const mark = step.querySelector('details[open] [data-mark=cited]');
  if (!mark) {
    const head = step.querySelector('summary').getBoundingClientRect();
    return {x: head.right, y: head.top + head.height / 2};
  }
  const line = mark.getClientRects()[0], box = mark.closest('pre').getBoundingClientRect();
  return {x: box.right, y: Math.min(Math.max(line.top + line.height / 2, box.top + 8), box.bottom - 8)};
}
