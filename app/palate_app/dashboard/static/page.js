// Change the page only where it differs, so that focus, typing and a press under way all survive.

export const byId = (id) => document.getElementById(id);

export function say(banner, message) {
  if (byId(banner).textContent !== (message ?? "")) byId(banner).textContent = message ?? "";
  byId(banner).hidden = !message;
}

/** `html` is from our own templates, which escape all text. */
export function redraw(element, html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  morphChildren(element, template);
}

const kindOf = (node) => `${node.nodeName} ${node.getAttribute?.("id") ?? ""} ${node.getAttribute?.("name") ?? ""}`;

function morphChildren(parent, wanted) {
  // Text holds no state. With it out of the way, an element that keeps its order never has to move.
  const texts = (node) => [...node.childNodes].filter((child) => child.nodeType === Node.TEXT_NODE);
  if (parent.innerHTML === wanted.innerHTML) return;
  for (const text of texts(parent)) text.remove();
  const spare = Map.groupBy(parent.children, kindOf);
  const children = [...(wanted instanceof HTMLTemplateElement ? wanted.content : wanted).childNodes].map((node) => morph(spare.get(kindOf(node))?.shift(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  let place = parent.firstChild;
  for (const node of children) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

function morph(node, wanted) {
  if (!node) return wanted;
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    if (name === "open" || node.getAttribute(name) === wanted.getAttribute(name)) continue;
    if (wanted.hasAttribute(name)) node.setAttribute(name, wanted.getAttribute(name));
    else node.removeAttribute(name);
  }
  morphChildren(node, wanted);
  return node;
}

/** Let the next drawing decide what these fields hold, though they have been typed in. */
export function release(form) {
  for (const option of form.querySelectorAll("option")) option.defaultSelected = option.selected;
  for (const field of form.querySelectorAll("input, textarea")) {
    if (field.type === "checkbox") field.defaultChecked = field.checked;
    else field.defaultValue = field.value;
  }
  form.reset();
}
