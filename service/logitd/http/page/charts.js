// The two kinds of chart, drawn as SVG at the size of their card.
import { linear, logarithmic, moment, precise, short, whole } from "./scales.js";

const MARGIN = { left: 56, right: 14, top: 8, bottom: 36 };

function add(parent, tag, attributes = {}, text = "") {
  const drawn = tag === "svg" || parent instanceof SVGElement;
  const child = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}

// One of a chart's points can be chosen: by pointing, by a tap that stays, or by focus and the arrow keys.
class Chart {
  places = []; // of the points, in pixels from the left

  constructor(id) {
    const figure = document.getElementById(id);
    const name = `${figure.querySelector("h2").textContent}. The arrow keys read its values.`;
    this.legend = add(figure, "div", { class: "legend", id: `${id}-legend` });
    this.svg = add(figure, "svg", { role: "img", tabindex: 0, "aria-label": name, "aria-describedby": this.legend.id });
    this.svg.onpointermove = this.svg.onpointerdown = (event) => this.choose(event.clientX - this.svg.getBoundingClientRect().left);
    this.svg.onpointerleave = (event) => event.pointerType === "mouse" && this.choose(null);
    this.svg.onkeydown = (event) => this.step(event);
    this.svg.addEventListener("focus", () => this.choose(this.pointer ?? Infinity));
    this.svg.addEventListener("blur", () => this.choose(null));
    this.clear();
  }

  draw(...data) {
    this.data = data;
    this.clear();
    this.plot(...data);
  }

  choose(pointer) {
    this.pointer = pointer;
    this.legend.ariaLive = pointer != null && document.activeElement === this.svg ? "polite" : "off";
    if (this.data) this.draw(...this.data);
  }

  // The index of the chosen point, or -1.
  chosen() {
    if (this.pointer == null) return -1;
    const distances = this.places.map((place) => Math.abs(place - Math.min(this.pointer, this.box.width)));
    return distances.lastIndexOf(Math.min(...distances));
  }

  step(event) {
    const here = this.places[this.chosen()];
    const next = {
      ArrowLeft: this.places.findLast((place) => place < here) ?? here,
      ArrowRight: this.places.find((place) => place > here) ?? here,
      Home: 0,
      End: Infinity,
    }[event.key];
    if (next == null) return;
    event.preventDefault();
    this.choose(next);
  }

  clear() {
    this.legend.replaceChildren();
    this.svg.replaceChildren();
    this.places = [];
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

// Values against examples learned. The legend reads out the last point, or the chosen one.
export class LifeChart extends Chart {
  constructor(id, series, { format, counts = false }) {
    super(id);
    Object.assign(this, { series, format, counts });
  }

  plot(all, marks, axis, whenEmpty) {
    const has = ({ key }) => (point) => point[key] != null;
    const points = all.filter((point) => this.series.some((line) => has(line)(point)));
    if (!points.length) return this.say(whenEmpty);
    const { x, y } = this.axes(this.across(points, axis), this.up(points), "examples learned");
    for (const { key, ink } of this.series) {
      const own = points.filter(has({ key }));
      if (!own.length) continue;
      const line = "M" + own.map((point) => `${x(point.examples)},${y(point[key])}`).join("L");
      const area = `${line}V${this.bottom}H${x(own[0].examples)}Z`;
      if (ink === "first") add(this.svg, "path", { class: `area ${ink}`, d: area });
      add(this.svg, "path", { class: `line ${ink}`, d: line });
    }
    this.places = points.map((point) => x(point.examples));
    const shown = marks.filter((mark) => mark.examples >= points[0].examples && mark.examples <= points.at(-1).examples);
    for (const mark of shown) {
      add(this.svg, "path", { class: `mark ${mark.kind}`, d: this.upright(x(mark.examples)) });
    }
    this.readOut(points[this.chosen()], all.at(-1), shown, x, y);
  }

  upright(place) {
    return `M${place},${MARGIN.top}V${this.bottom}`;
  }

  across(points, axis) {
    const [first, last, count] = [points[0].examples, points.at(-1).examples, this.box.width / 80];
    return axis === "log" ? logarithmic(first, last, count) : linear(0, last, { count, leastStep: 1 });
  }

  up(points) {
    const values = points.flatMap((point) => this.series.map(({ key }) => point[key])).filter((value) => value != null);
    const low = this.counts ? 0 : Math.min(...values);
    return linear(low, Math.max(...values), { widen: true, count: this.box.height / 50, leastStep: +this.counts });
  }

  readOut(chosen, last, marks, x, y) {
    const point = chosen ?? last;
    for (const { key, ink, name } of this.series) {
      const cy = y(point[key]);
      if (point[key] != null) add(this.svg, "circle", { class: `dot ${ink}`, cx: x(point.examples), cy, r: 4 });
      add(add(this.legend, "span", { class: ink }, name), "b", {}, point[key] == null ? "unknown" : this.format(point[key]));
    }
    if (!chosen) return;
    add(this.svg, "path", { class: "guide", d: this.upright(x(point.examples)) });
    const near = marks.filter((mark) => Math.abs(x(mark.examples) - x(point.examples)) < 6);
    const notes = [`at ${whole(point.examples)} examples`, point.time && moment(point.time), ...new Set(near.map((mark) => mark.kind))];
    add(this.legend, "span", {}, notes.filter(Boolean).join(", "));
  }
}

// Observed against predicted: a calibrated model lies on the diagonal.
export class CalibrationChart extends Chart {
  plot(groups, whenEmpty) {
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
    this.places = groups.map((group) => x(group.predicted));
    this.readOut(groups[this.chosen()], x, y);
  }

  readOut(group, x, y) {
    const entry = add(this.legend, "span", { class: "first" }, "observed rate");
    if (!group) return;
    add(this.svg, "circle", { class: "dot first", cx: x(group.predicted), cy: y(group.observed), r: 6 });
    add(entry, "b", {}, precise(group.observed));
    add(add(this.legend, "span", {}, "predicted"), "b", {}, precise(group.predicted));
  }
}
