import { api } from "./api.js";
import { histogram } from "./charts.js";
import { card, count, figures, fixed, h, muted, when } from "./dom.js";

function liveModel({ live, metadata_since_training: changes }) {
  if (!live) {
    return h("p", {}, "There is no model yet. ", h("a", { href: "#models" }, "Train one"), " to get predictions and lists.");
  }
  const scores = live.metrics;
  return [
    h("p", {}, h("strong", {}, `Version ${live.version}: ${live.model}`), " ",
      live.pinned && h("span", { class: "tag" }, "pinned")),
    muted(`Trained ${when(live.created_at)} on ${count(live.data.ratings)} ratings and ${count(live.data.events)} events.`),
    live.load_error && h("p", { class: "notice" }, live.load_error),
    changes > 0 && muted(`It has not learned from ${count(changes)} later changes to users and items.`),
    live.pinned && muted("It was rolled back to, so automatic training waits until you train again."),
    scores
      ? [
        figures([
          ["Rating error (RMSE)", [fixed(scores.rmse, 3), h("small", {}, `${fixed(scores.baseline_rmse, 3)} with biases only`)]],
          ["List quality (nDCG@10)", [fixed(scores.ndcg_at_10, 3), h("small", {}, `${fixed(scores.simple_ndcg_at_10 ?? scores.most_liked_ndcg_at_10, 3)} with the best simple list`)]],
        ]),
        muted(scores.split === "replay" ? "Measured by replaying the latest activity in time order." : "Measured on data held out at random.", " Lower error and higher quality are better."),
      ]
      : muted("It was not scored."),
  ];
}

const firstSteps = () =>
  card("No ratings yet",
    h("ol", { class: "steps" },
      h("li", {}, h("a", { href: "#data" }, "Upload a file"), ", run ", h("code", {}, "palate import FILE"), ", or send ", h("code", {}, "POST /ratings"), "."),
      h("li", {}, h("a", { href: "#models" }, "Train a model"), ". A running trainer also starts one by itself."),
      h("li", {}, h("a", { href: "#explore" }, "Explore"), " the lists that your users will get.")));

export async function overview() {
  const stats = await api("admin/stats");
  const { scale, liked_above } = stats.settings;
  return [
    stats.unfinished_imports.map((name) =>
      h("p", { class: "notice" }, `The import of ${name} has not finished. Training waits for it; if it was interrupted, run it again.`)),
    h("section", { class: "card", "aria-label": "Counts" }, figures([
      ["Ratings", count(stats.ratings)],
      ["Events", count(stats.events)],
      ["Users", count(stats.users)],
      ["Items", count(stats.items)],
      ["Ratings since training", count(stats.ratings_since_training)],
    ])),
    stats.ratings || stats.events
      ? h("div", { class: "columns" },
        stats.ratings > 0 && card("Ratings by value", histogram(stats.histogram),
          muted(`The scale is ${scale.min} to ${scale.max}. Above ${liked_above} counts as liked.`)),
        card("Live model", liveModel(stats)))
      : firstSteps(),
  ];
}
