import { count, h, muted, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [420, 230, 46, 14, 18, 40];

const frame = (label, ...children) =>
  svg("svg", { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label }, children);

const text = (x, y, anchor, content) => svg("text", { x, y, "text-anchor": anchor }, content);

function axis(values, from, to) {
  const low = Math.min(...values);
  const span = Math.max(...values) - low || 1;
  return {
    at: (value) => from + ((value - low) / span) * (to - from),
    ticks: [0, 1, 2, 3, 4].map((step) => low + (span * step) / 4),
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
export function lines(series, xName, yName, xDigits) {
  const drawn = series.filter((each) => each.points.length > 1);
  if (!drawn.length) return muted("Nothing to plot for the ticked versions.");
  const points = drawn.flatMap((each) => each.points);
  const x = axis(points.map((point) => point[0]), LEFT, WIDTH - RIGHT);
  const y = axis(points.map((point) => point[1]), HEIGHT - BOTTOM, TOP);
  return [
    frame(`${yName} against ${xName}`,
      y.ticks.map((tick) => [
        svg("path", { class: "rule", d: `M${LEFT} ${y.at(tick)}H${WIDTH - RIGHT}` }),
        text(LEFT - 6, y.at(tick) + 4, "end", tick.toFixed(2)),
      ]),
      x.ticks.map((tick) => text(x.at(tick), HEIGHT - 23, "middle", tick.toFixed(xDigits))),
      text((LEFT + WIDTH) / 2, HEIGHT - 4, "middle", xName),
      drawn.map((each) => svg("polyline", {
        class: `series-${each.colour}`,
        points: each.points.map(([a, b]) => `${x.at(a)},${y.at(b)}`).join(" "),
      }))),
    h("p", { class: "legend" }, drawn.map((each) => h("span", { class: `series-${each.colour}` }, each.name))),
  ];
}
