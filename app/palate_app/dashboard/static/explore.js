import { api } from "./api.js";
import { card, count, field, fixed, h, muted, redrawing } from "./dom.js";

const BASIS = {
  ratings: "From their ratings.",
  events: "From their events.",
  attributes: "From their attributes, as they have no ratings.",
  popularity: "What is most liked, as nothing is known of them.",
};
const RATINGS_FETCHED = 1000;
const nameOf = (entry) => entry.title ?? `Item ${entry.item}`;
const part = (title, ...children) => h("div", {}, h("h3", {}, title), children);
const row = (name, detail, end) =>
  h("li", {}, h("span", { class: "name" }, name, detail && h("small", {}, detail)), end);

/** With no model yet or an unknown id, show the server's words in place of the list. */
const orReason = (asked) => asked.catch((error) => {
  if (![404, 503].includes(error.status)) throw error;
  return muted(error.message);
});

function recommendations(list, control, note = "") {
  const reasons = ({ because }) =>
    because.length > 0 && `Because of ${because.slice(0, 2).map(nameOf).join(" and ")}`;
  return [
    muted(BASIS[list.basis], note),
    h("ol", { class: "rows" }, list.items.map((entry) => row(nameOf(entry), reasons(entry), control(entry)))),
  ];
}

const predicted = (entry) => h("span", { class: "value" }, fixed(entry.rating, 1));

async function userCard() {
  const box = h("div", { class: "columns" });
  const show = redrawing(box, async (user) => {
    const rated = api("user/ratings", { query: { id: user, limit: RATINGS_FETCHED } }).then(({ ratings, next_cursor }) => [
      muted(`${next_cursor ? "The first " : ""}${count(ratings.length)} ratings, highest first.`),
      h("ul", { class: "rows tall", tabindex: 0, "aria-label": "Their ratings" },
        ratings.sort((a, b) => b.rating - a.rating)
          .map((entry) => row(nameOf(entry), null, h("span", { class: "value" }, entry.rating)))),
    ]);
    const top = api("user/top", { query: { id: user, explain: true } })
      .then((list) => recommendations(list, predicted, " The number is the predicted rating."));
    const [ratings, list] = await Promise.all([orReason(rated), orReason(top)]);
    return [part("Their ratings", ratings), part("Their list", list)];
  });
  const [first] = (await api("users", { query: { limit: 1 } })).users;
  const user = h("input", { required: true, value: first?.id });
  if (first) await show(first.id);
  return card("A user",
    h("form", { onsubmit: () => show(user.value) }, field("User id", user), h("button", {}, "Show")), box);
}

async function itemCards() {
  const { min, max } = (await api("admin/settings")).scale;
  const steps = Number.isInteger(max - min) && max - min <= 10 ? max - min : max - min === 4.5 ? 9 : 4;
  const values = Array.from({ length: steps + 1 }, (_, step) => max - (step * (max - min)) / steps);
  const given = new Map();
  const [found, alike, visit] = [h("div"), h("div"), h("div", { class: "columns" })];

  function rater(entry) {
    const change = ({ target }) => {
      if (target.value === "") given.delete(entry.item);
      else given.set(entry.item, { ...entry, rating: Number(target.value) });
      return Promise.all([showVisit(), showFound()]);
    };
    return h("select", { onchange: change, "data-key": entry.item, "aria-label": `Rate ${nameOf(entry)}` },
      h("option", { value: "" }, "Rate"),
      values.map((value) => h("option", { selected: given.get(entry.item)?.rating === value }, value)));
  }

  const showVisit = redrawing(visit, async () => {
    const rated = [...given.values()];
    const body = { ratings: rated.map(({ item, rating }) => ({ item, rating })), explain: true };
    const list = api("top", { method: "POST", body }).then((top) => recommendations(top, rater));
    return [
      part("The visitor's ratings", muted("Rate items here or above. Nothing is stored."),
        h("ul", { class: "rows" }, rated.map((entry) => row(nameOf(entry), null, rater(entry))))),
      part("The visitor's list", await orReason(list)),
    ];
  });

  const showAlike = redrawing(alike, async (entry) => {
    const list = api("item/similar", { query: { id: entry.item, n: 8 } }).then(({ items }) =>
      h("ol", { class: "rows" }, items.map((other) => row(nameOf(other), null, h("span", { class: "value" }, fixed(other.score, 2))))));
    return part(`Similar to ${nameOf(entry)}`, await orReason(list));
  });

  const search = h("input", { type: "search" });
  const showFound = redrawing(found, async () => {
    const { items } = await api("items", { query: { q: search.value, limit: 8 } });
    const entries = items.map((item) => ({ ...item, item: item.id }));
    if (entries.length && !alike.hasChildNodes()) await showAlike(entries[0]);
    const link = (entry) =>
      h("button", { class: "plain", "data-key": `like ${entry.item}`, onclick: () => showAlike(entry) }, nameOf(entry));
    return part("Found", entries.length
      ? h("ul", { class: "rows" }, entries.map((entry) =>
        row(link(entry), [...entry.genres, ...(entry.hidden ? ["hidden"] : [])].join(", "), rater(entry))))
      : muted("No item matches."));
  });

  await Promise.all([showFound(), showVisit()]);
  return [
    card("Items",
      h("form", { onsubmit: () => showFound() }, field("Title or id", search), h("button", {}, "Search")),
      h("div", { class: "columns" }, found, alike)),
    card("Try it as a visitor", visit),
  ];
}

export const explore = () => Promise.all([userCard(), itemCards()]);
