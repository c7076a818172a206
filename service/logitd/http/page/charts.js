// The two kinds of chart, drawn as SVG at the size of their card.
import { linear, logarithmic, rough, short, whole } from "./scales.js";

const MARGIN = { left: 44, right: 14, top: 8, bottom: 36 };

function add(parent, tag, attributes = {}, text = "") {
  const drawn = tag === "svg" || parent instanceof SVGElement;
  const child = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}

class Chart {
  constructor(id) {
    const figure = document.getElementById(id);
    this.legend = add(figure.querySelector("figcaption"), "div", { class: "legend" });
    this.svg = add(figure, "svg", { role: "img", "aria-label": figure.querySelector("h2").textContent });
  }

  clear() {
    this.legend.replaceChildren();
    this.svg.replaceChildren();
    this.box = this.svg.getBoundingClientRect();
    this.right = this.box.width - MARGIN.right;
    this.bottom = this.box.height - MARGIN.bottom;
  }

  say(text) {
    add(this.svg, "text", { class: "empty", x: "50%", y: "45%", "text-anchor": "middle" }, text);
  }

  axes(across, up, title) {
    const x = (value) => MARGIN.left + across.place(value) * (this.right - MARGIN.left);
    const y = (value) => this.bottom - up.place(value) * (this.bottom - MARGIN.top);
    const label = (x, y, anchor, text) => add(this.svg, "text", { x, y, "text-anchor": anchor }, text);
    for (const tick of up.ticks) {
      add(this.svg, "path", { class: "grid", d: `M${MARGIN.left},${y(tick)}H${this.right}` });
      label(MARGIN.left - 8, y(tick) + 4, "end", short(tick));
    }
    for (const tick of across.ticks) label(x(tick), this.bottom + 17, "middle", short(tick));
    label((MARGIN.left + this.right) / 2, this.bottom + 33, "middle", title);
    return { x, y };
  }
}

// Values against examples learned. The legend reads out the last point, or the one under the pointer.
export class LifeChart extends Chart {
  constructor(id, series, { format, counts = false }) {
    super(id);
    Object.assign(this, { series, format, counts });
    this.svg.onpointermove = this.svg.onpointerleave = (event) => {
      this.pointer = event.type === "pointermove" ? event.clientX : null;
      if (this.drawn) this.draw(...this.drawn);
    };
  }

  draw(all, axis, whenEmpty) {
    this.drawn = [all, axis, whenEmpty];
    this.clear();
    const points = all.filter((point) => this.series.every(({ key }) => point[key] != null));
    if (!points.length) return this.say(whenEmpty);
    const { x, y } = this.axes(this.across(points, axis), this.up(points), "examples learned");
    for (const { key, ink } of this.series) {
      const line = "M" + points.map((point) => `${x(point.examples)},${y(point[key])}`).join("L");
      const area = `${line}V${this.bottom}H${x(points[0].examples)}Z`;
      if (ink === "first") add(this.svg, "path", { class: `area ${ink}`, d: area });
      add(this.svg, "path", { class: `line ${ink}`, d: line });
    }
    this.readOut(points, x, y);
  }

  across(points, axis) {
    const [first, last, count] = [points[0].examples, points.at(-1).examples, this.box.width / 80];
    return axis === "log" ? logarithmic(first, last, count) : linear(0, last, { count, leastStep: 1 });
  }

  up(points) {
    const values = points.flatMap((point) => this.series.map(({ key }) => point[key]));
    const low = this.counts ? 0 : Math.min(...values);
    return linear(low, Math.max(...values), { widen: true, count: this.box.height / 50, leastStep: +this.counts });
  }

  readOut(points, x, y) {
    let point = points.at(-1);
    if (this.pointer != null) {
      const distance = (other) => Math.abs(this.box.left + x(other.examples) - this.pointer);
      point = points.reduce((best, other) => (distance(other) < distance(best) ? other : best));
      add(this.svg, "path", { class: "guide", d: `M${x(point.examples)},${MARGIN.top}V${this.bottom}` });
      add(this.legend, "span", {}, `at ${rough(point.examples)}`).title = whole(point.examples);
    }
    for (const { key, ink, name } of this.series) {
      add(this.svg, "circle", { class: `dot ${ink}`, cx: x(point.examples), cy: y(point[key]), r: 4 });
      add(add(this.legend, "span", { class: ink }, name), "b", {}, this.format(point[key]));
    }
  }
}

// Observed against predicted: a calibrated model lies on the diagonal.
export class CalibrationChart extends Chart {
  draw(groups, whenEmpty) {
    this.clear();
    if (!groups.length) return this.say(whenEmpty);
    const reach = ({ observed, error }, sign) => Math.min(1, Math.max(0, observed + 2 * sign * error));
    const highest = Math.max(...groups.flatMap((group) => [group.predicted, reach(group, 1)]));
    const scale = linear(0, highest, { widen: true, count: 4 });
    const { x, y } = this.axes(scale, scale, "predicted probability");
    const line = "M" + groups.map((group) => `${x(group.predicted)},${y(group.observed)}`).join("L");
    add(this.svg, "path", { class: "guide", d: `M${x(0)},${y(0)}L${this.right},${MARGIN.top}` });
    add(this.svg, "path", { class: "line first", d: line });
    for (const group of groups) {
      const cx = x(group.predicted);
      add(this.svg, "path", { class: "error first", d: `M${cx},${y(reach(group, -1))}V${y(reach(group, 1))}` });
      add(this.svg, "circle", { class: "dot first", cx, cy: y(group.observed), r: 4 });
    }
    add(this.legend, "span", { class: "first" }, "observed rate");
  }
}
