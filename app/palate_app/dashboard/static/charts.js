import { count, h, muted, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [420, 230, 46, 14, 18, 40];

const frame = (label, ...children) =>
  svg("svg", { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label }, children);

const text = (x, y, anchor, content) => svg("text", { x, y, "text-anchor": anchor }, content);

/** Spans the values with ticks at round numbers. */
function axis(values, from, to) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const rough = (most - least || 1) / 5;
  const step = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(rough))).find((each) => each >= rough);
  const first = Math.floor(least / step);
  const steps = Math.max(Math.ceil(most / step) - first, 1);
  return {
    at: (value) => from + ((value / step - first) / steps) * (to - from),
    ticks: Array.from({ length: steps + 1 }, (_, index) => +((first + index) * step).toPrecision(10)),
  };
}

export function histogram(bars) {
  const most = Math.max(...bars.map((bar) => bar.count));
  const step = WIDTH / bars.length;
  const floor = HEIGHT - 22;
  const summary = bars.map((bar) => `${bar.rating}: ${count(bar.count)}`).join(", ");
  return frame(`Ratings by value. ${summary}`, bars.map((bar, index) => {
    const height = Math.max(((floor - TOP) * bar.count) / most, 1);
    const middle = step * (index + 0.5);
    const roomy = bars.length <= 11;
    return [
      svg("rect", { x: middle - 0.38 * step, y: floor - height, width: 0.76 * step, height, rx: 3 }),
      roomy && text(middle, floor - height - 5, "middle", bar.count.toLocaleString("en", { notation: "compact" })),
      (roomy || index % 2 === 0) && text(middle, HEIGHT - 5, "middle", String(+bar.rating.toPrecision(3))),
    ];
  }));
}

/** `series` is a list of { name, colour, points: [[x, y], …] }. */
export function lines(series, xName, yName) {
  const drawn = series.filter((each) => each.points.length > 1);
  if (!drawn.length) return muted("Nothing to plot for the ticked versions.");
  const points = drawn.flatMap((each) => each.points);
  const x = axis(points.map((point) => point[0]), LEFT, WIDTH - RIGHT);
  const y = axis(points.map((point) => point[1]), HEIGHT - BOTTOM, TOP);
  return [
    frame(`${yName} against ${xName}`,
      y.ticks.map((tick) => [
        svg("path", { class: "rule", d: `M${LEFT} ${y.at(tick)}H${WIDTH - RIGHT}` }),
        text(LEFT - 6, y.at(tick) + 4, "end", String(tick)),
      ]),
      x.ticks.map((tick) => text(x.at(tick), HEIGHT - 23, "middle", String(tick))),
      text((LEFT + WIDTH) / 2, HEIGHT - 4, "middle", xName),
      drawn.map((each) => svg("polyline", {
        class: `series-${each.colour}`,
        points: each.points.map(([a, b]) => `${x.at(a)},${y.at(b)}`).join(" "),
      }))),
    h("p", { class: "legend" }, drawn.map((each) => h("span", { class: `series-${each.colour}` }, each.name))),
  ];
}
