// Axes and the numbers on them. A scale places a value between 0 and 1, and has round ticks.

// Digits alone get hard to read below a thousandth and from a quadrillion, so there it takes an exponent.
const format = (options) => {
  const usual = new Intl.NumberFormat("en", options);
  const extreme = new Intl.NumberFormat("en", { notation: "scientific", maximumSignificantDigits: 3 });
  return (value) => {
    if (value == null) return "–";
    const size = Math.abs(value);
    return size && (size < 1e-3 || size >= 1e15) ? extreme.format(value).toLowerCase() : usual.format(value);
  };
};
export const whole = format({ maximumFractionDigits: 0 });
export const short = format({ notation: "compact", maximumSignificantDigits: 4 });
export const rough = format({ notation: "compact", maximumSignificantDigits: 3 });
export const precise = format({ notation: "compact", minimumSignificantDigits: 4, maximumSignificantDigits: 4 });

const clock = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });
export const moment = (seconds) => clock.format(1000 * seconds);

const multiples = (first, last, step) => Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);

// With `widen`, the ends move out to the nearest ticks.
export function linear(low, high, { widen = false, count = 5, leastStep = 0 } = {}) {
  if (high - low <= 1e-6 * high) high = low * 1.1 || 1;
  const wanted = Math.max((high - low) / count, leastStep);
  const power = 10 ** Math.floor(Math.log10(wanted));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= wanted * 0.8) * power;
  const first = (widen ? Math.floor : Math.ceil)(low / step);
  const last = (widen ? Math.ceil : Math.floor)(high / step);
  if (widen) [low, high] = [first * step, last * step];
  return { place: (value) => (value - low) / (high - low), ticks: multiples(first, last, step) };
}

export function logarithmic(low, high, count) {
  if (high < 5 * low) return linear(low, high, { count, leastStep: 1 });
  const [from, to] = [Math.log10(low), Math.log10(high)];
  const factors = 2 * (to - from) < count ? [1, 3] : [1];
  const ticks = multiples(Math.floor(from), Math.floor(to), 1)
    .flatMap((power) => factors.map((factor) => factor * 10 ** power))
    .filter((tick) => tick >= low && tick <= high);
  return { place: (value) => (Math.log10(value) - from) / (to - from), ticks };
}
