import { api } from "./api.js";
import { lines } from "./charts.js";
import { card, count, field, fill, fixed, h, muted, redrawing, reporting, select, table, when } from "./dom.js";

const COLOURS = 6;
const isActive = (job) => job.status === "queued" || job.status === "running";

function plots(versions) {
  const series = (points) => versions.map((version) => ({
    name: `${version.version}: ${version.model}`,
    colour: version.version % COLOURS,
    points: points(version),
  }));
  const curves = series(({ learning_curve: curve, settings }) =>
    curve.map((error, index) => [((index + 1) * settings.epochs) / curve.length, error]));
  const tradeOffs = series(({ metrics }) =>
    (metrics?.precision_recall ?? []).map((point) => [point.recall, point.precision]));
  return [
    card("Learning curves", muted("Error on the training ratings. For bayes, the noise it estimates."),
      lines(curves, "Epoch", "Training error")),
    card("Precision and recall", muted("Among each user's held-out items, as more of them are listed."),
      lines(tradeOffs, "Recall", "Precision")),
  ];
}

function jobRow(job, cancel) {
  const outcome = job.error ?? (job.model_version ? `Made version ${job.model_version}` : "");
  return [
    job.id,
    `${job.kind} ${job.request.model ?? job.request.models.join(", ")}${job.scheduled ? " (scheduled)" : ""}`,
    h("span", { class: `tag ${job.status}` }, job.status),
    isActive(job)
      ? [h("progress", { value: job.progress, "aria-label": `Progress of job ${job.id}` }), " ", job.stage ?? "Waiting for a trainer"]
      : h("span", { class: "wrap" }, outcome),
    isActive(job) && h("button", { class: "plain", "data-key": `cancel-${job.id}`, onclick: () => cancel(job) }, "Cancel"),
  ];
}

export async function models() {
  const [jobsBox, versionsBox, plotsBox] = [h("div"), h("div"), h("div", { class: "columns" })];
  const ticked = new Map();
  let versions = [];
  let trainable = [];
  let shownJobs;

  const isTicked = (version) => ticked.get(version.version) ?? (version.live || versions.indexOf(version) < 3);
  const drawPlots = () => fill(plotsBox, versions.length > 0 && plots(versions.filter(isTicked)));

  function versionRow(version, live) {
    const number = version.version;
    const tick = (event) => {
      ticked.set(number, event.target.checked);
      drawPlots();
    };
    const activate = async () => {
      await api(`admin/models/${number}/activate`, { method: "POST" });
      await drawVersions();
    };
    const verb = number < live ? "Roll back" : "Activate";
    return [
      h("label", { class: "inline" },
        h("input", { type: "checkbox", checked: isTicked(version), onchange: tick, "data-key": `plot-${number}`, "aria-label": `Plot version ${number}` }),
        number),
      version.model,
      version.live
        ? h("span", { class: "tag succeeded" }, version.pinned ? "live, pinned" : "live")
        : [
          h("button", { class: "plain", onclick: activate, "aria-label": `${verb}: version ${number}` }, verb),
          version.held_back && h("small", { class: "wrap" }, version.held_back),
        ],
      ...["rmse", "mae", "ndcg_at_10"].map((name) => fixed(version.metrics?.[name])),
      count(version.data.ratings),
      `${fixed(version.total_seconds, 2)} s`,
      when(version.created_at),
    ];
  }

  const drawVersions = redrawing(versionsBox, async () => {
    const found = await api("admin/models");
    ({ models: versions, trainable } = found);
    drawPlots();
    if (!versions.length) return muted("There are no versions yet.");
    return table("Versions", ["Version", "Model", "State", "RMSE", "MAE", "nDCG@10", "Ratings", "Fit", "Trained"],
      versions.map((version) => versionRow(version, found.live_version)));
  });

  async function drawJobs() {
    const { jobs } = await api("admin/jobs", { query: { limit: 5 } });
    const [before, now] = [shownJobs, jobs].map((each) => each?.map((job) => job.status + job.id).join());
    if (JSON.stringify(jobs) !== JSON.stringify(shownJobs)) {
      fill(jobsBox, jobs.length > 0 && table("Jobs", ["Job", "Work", "Status", "Progress", ""], jobs.map((job) => jobRow(job, cancel))));
    }
    shownJobs = jobs;
    if (before !== now) await drawVersions();
  }

  async function cancel(job) {
    await api(`admin/jobs/${job.id}`, { method: "DELETE" });
    await drawJobs();
  }

  async function train({ target: form }) {
    const body = { model: form.elements.model.value, activate: form.elements.activate.checked };
    await api("admin/train", { method: "POST", body });
    await drawJobs();
  }

  await drawJobs();
  const timer = setInterval(() => (jobsBox.isConnected ? reporting(drawJobs)() : clearInterval(timer)), 1000);
  return [
    card("Train",
      h("form", { onsubmit: train },
        field("Model", select("model", trainable)),
        h("label", { class: "inline" }, h("input", { type: "checkbox", name: "activate", checked: true }), "Serve it when done"),
        h("button", {}, "Train")),
      jobsBox),
    card("Versions", versionsBox),
    plotsBox,
  ];
}
