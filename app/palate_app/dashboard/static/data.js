import { api } from "./api.js";
import { card, count, field, fill, h, muted, select, table } from "./dom.js";

const badLines = (lines) =>
  lines?.[0]?.line && table("Refused lines", ["File", "Line", "Why it was refused"],
    lines.map((bad) => [bad.file, bad.line, h("span", { class: "wrap" }, bad.message)]));

const imported = (report) =>
  card("Imported",
    table("Counts", ["File", "Kind", "Rows", "Stored", "Ignored", "Skipped"],
      report.files.map((file) => [file.name, file.kind, ...[file.rows, file.stored, file.ignored, file.skipped].map(count)])),
    report.scale_set && muted(`The rating scale is now ${report.scale_set.min} to ${report.scale_set.max}.`),
    badLines(report.bad_lines));

function refused(error) {
  const lines = badLines(error.errors);
  const summary = `${error.message.split(". ")[0]}. Correct the file, or tick “Skip bad lines”.`;
  return card("Not imported", h("p", { class: "notice" }, lines ? summary : error.message), lines);
}

export function data() {
  const outcome = h("div", { "aria-live": "polite" });
  const button = h("button", {}, "Import");

  async function upload({ target: form }) {
    if (button.ariaDisabled) return;
    const body = new FormData(form);
    for (const [name, value] of [...body]) if (value === "") body.delete(name);
    button.ariaDisabled = "true";
    fill(outcome, card("Importing", h("progress", { "aria-label": "Importing" })));
    fill(outcome, await api("admin/import", { method: "POST", body }).then(imported, refused));
    button.ariaDisabled = null;
  }

  const optional = (label, name, placeholder) => field(label, h("input", { name, placeholder }));
  const dateOrder = select("date_order", ["day-first", "month-first"]);
  dateOrder.prepend(h("option", { value: "", selected: true }, "from the file"));
  return [
    card("Upload a file",
      muted("CSV, TSV, JSON Lines or Parquet, gzipped or not, or a MovieLens zip. The whole file is checked before any of it is stored."),
      h("form", { class: "grid", onsubmit: upload },
        field("File", h("input", { type: "file", name: "file", required: true })),
        field("It holds", select("kind", ["ratings", "events", "users", "items"])),
        optional("Scale, if unusual", "scale", "0:2"),
        optional("Columns, if not recognised", "columns", "user=customer_no,rating=3"),
        optional("Encoding, if not UTF-8", "encoding", "cp1252"),
        field("Date order", dateOrder),
        h("label", { class: "inline" }, h("input", { type: "checkbox", name: "header", value: "false" }), "The first row is data"),
        h("label", { class: "inline" }, h("input", { type: "checkbox", name: "skip_bad", value: "true" }), "Skip bad lines"),
        button)),
    outcome,
  ];
}
