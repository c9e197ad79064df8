// Every element is built here, and text only ever enters as text.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), reporting(value));
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export const h = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replace the children, keeping the keyboard's place if its control is drawn again. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement !== element;
  const key = focused && document.activeElement.dataset.key;
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  if (focused) {
    const twin = [...element.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key);
    if (!twin) element.tabIndex = -1;
    (twin ?? element).focus({ preventScroll: true });
  }
  return element;
}

export function showAlert(message) {
  const banner = document.getElementById("alert");
  banner.textContent = message ?? "";
  banner.hidden = !message;
}

/** Wrap a handler so that its failure shows on the page. */
export const reporting = (work) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  if (event) showAlert(null);
  try {
    await work(event);
  } catch (error) {
    showAlert(error.message);
  }
};

/** Fill `element` with what `draw` gives, unless a later call has overtaken it. */
export function redrawing(element, draw) {
  let latest = 0;
  return async (...given) => {
    const mine = ++latest;
    const children = await draw(...given);
    if (mine === latest) fill(element, children);
  };
}

export const card = (title, ...children) =>
  h("section", { class: "card" }, h("h2", {}, title), children);

export const muted = (...children) => h("p", { class: "muted" }, children);

export const field = (label, control) => h("label", {}, h("span", {}, label), control);

export const select = (name, options) =>
  h("select", { name }, options.map((option) => h("option", {}, option)));

export const table = (label, header, rows) =>
  h("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": label },
    h("table", {},
      h("thead", {}, h("tr", {}, header.map((name) => h("th", { scope: "col" }, name)))),
      h("tbody", {}, rows.map((row) => h("tr", {}, row.map((cell, index) => h("td", { "data-label": header[index] }, cell)))))));

export const figures = (pairs) =>
  h("dl", { class: "figures" },
    pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));

export const count = (value) => value?.toLocaleString("en") ?? "–";
export const fixed = (value, digits = 4) => value?.toFixed(digits) ?? "–";
export const when = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
