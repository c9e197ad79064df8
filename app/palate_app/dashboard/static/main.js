// Keep the page equal to what the server draws for the address.
import { byId, redraw, release, say } from "./page.js";
import { NoAnswer, WrongKey, ask, forgetKey, hasKey, setKey } from "./server.js";
import "./upload.js";

const view = byId("view");
const links = [...document.querySelectorAll("nav a")];
const busy = new Set();
let shown = null; // The address that is drawn, and when it last was.
let [latest, timer, patience, reveals, isPressing] = [0, 0, 8_000, null, false];

function address() {
  const [, name, query] = location.hash.match(/^#?([^?]*)(.*)$/);
  return links.some((link) => link.hash === `#${name}`) ? [name, query] : ["overview", ""];
}

function frame(name) {
  document.querySelector("nav").hidden = byId("sign-out").hidden = !name;
  byId("uploading").hidden = name !== "data";
  byId("sign-in").hidden = hasKey();
  for (const link of links) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
}

function signOut(why) {
  forgetKey();
  [shown, latest] = [null, latest + 1];
  for (const id of ["view", "reading"]) byId(id).replaceChildren();
  frame(null);
  for (const banner of ["trouble", "notice"]) say(banner, null);
  say("alert", why);
  byId("sign-in").querySelector("form").reset();
  byId("sign-in").querySelector("input").focus();
}

function draw(name, query, html) {
  const hasMoved = shown?.address !== name + query;
  if (shown?.name !== name) view.replaceChildren();
  redraw(view, html);
  frame(name);
  if (shown?.name !== name && !document.activeElement.closest("nav")) document.querySelector("main").focus({ preventScroll: true });
  if (hasMoved && reveals) byId(reveals)?.scrollIntoView();
  if (hasMoved) reveals = null;
  shown = { name, address: name + query, at: new Date() };
}

async function refresh() {
  clearTimeout(timer);
  if (!hasKey()) return;
  const [mine, started, [name, query]] = [++latest, performance.now(), address()];
  view.ariaBusy = shown?.address !== name + query;
  try {
    const html = await ask(`admin/dashboard/${name}${query}`, "text", { signal: AbortSignal.timeout(patience) });
    if (mine !== latest) return;
    // Nothing moves under a finger that is about to click.
    if (!isPressing || shown?.address !== name + query) draw(name, query, html);
    say("trouble", null);
    view.classList.remove("stale");
  } catch (error) {
    if (mine !== latest) return;
    if (error instanceof WrongKey) return signOut(error.message);
    if (performance.now() - started >= patience) patience = Math.min(2 * patience, 120_000);
    if (shown?.address !== name + query) {
      view.replaceChildren();
      if (shown) frame(name);
      shown &&= { name };
    }
    view.classList.add("stale");
    say("trouble", error.message + (shown?.at ? ` What you see is from ${shown.at.toLocaleTimeString()}.` : ""));
  }
  view.ariaBusy = false;
  // A screen that is slow to draw is drawn less often.
  const pause = view.classList.contains("stale") ? 1_000 : Math.max(1_000, 5 * (performance.now() - started));
  timer = setTimeout(() => document.hidden || refresh(), pause);
}

async function download(form, fields) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await ask(`${form.dataset.download}?${fields}`, "blob"));
  link.download = `${fields.get("kind")}.${fields.get("format")}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function submit(form) {
  const fields = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== ""));
  if (form.dataset.view) return location.assign(`#${form.dataset.view}${fields.size ? "?" : ""}${fields}`);
  if (busy.has(form) || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  busy.add(form);
  for (const banner of ["alert", "notice"]) say(banner, null);
  const slow = setTimeout(() => say("notice", "Working…"), 500);
  let notice = null;
  try {
    if (form.dataset.download) await download(form, fields);
    else ({ notice } = await ask(`admin/dashboard/${form.dataset.action}`, "json", { method: "POST", body: fields }));
  } catch (error) {
    say("alert", error instanceof NoAnswer ? "The connection was lost, so that may not have been done." : error.message);
  }
  clearTimeout(slow);
  if (notice) release(form);
  await refresh();
  say("notice", notice);
  // It tells of a moment, and must not pass for the state.
  setTimeout(() => byId("notice").textContent === notice && say("notice", null), 6_000);
  busy.delete(form);
}

function arrive() {
  if (location.hash.startsWith("#key=")) {
    setKey(decodeURIComponent(location.hash.slice("#key=".length)));
    history.replaceState(null, "", "#overview");
  }
  for (const banner of ["alert", "notice"]) say(banner, null);
  view.querySelectorAll("form").forEach(release);
  if (hasKey()) refresh();
  else signOut();
}

view.addEventListener("submit", (event) => {
  event.preventDefault();
  submit(event.target);
});
view.addEventListener("change", ({ target }) => target.matches("[data-submits]") && submit(target.form));
view.addEventListener("click", ({ target }) => (reveals = target.closest("[data-reveals]")?.dataset.reveals));
view.addEventListener("pointerdown", ({ target }) => (isPressing = Boolean(target.closest("a, button"))));
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => (isPressing = false));
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  setKey(event.target.querySelector("input").value);
  arrive();
});
byId("sign-out").addEventListener("click", () => signOut());
addEventListener("hashchange", arrive);
addEventListener("changed", refresh);
document.addEventListener("visibilitychange", refresh);
arrive();
