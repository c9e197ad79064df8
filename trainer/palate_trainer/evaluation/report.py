"""An evaluation's results as tables, and as one HTML page with plots that needs no network."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader

from palate import charts

Results = Sequence[dict[str, Any]]
SPLITS = {
    "replay": "Replayed in time order",
    "random": "Held out at random",
    "time": "The latest held out",
    "given": "The given test ratings",
}
_OF_LISTS = {
    "ndcg_at_10": "nDCG@10",
    "ndcg_at_10_visit_start": "At a visit's start",
    "ndcg_at_10_within_visit": "Within a visit",
    "recall_at_10": "Recall@10",
    "coverage": "Coverage",
}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


class Plot(NamedTuple):
    title: str
    axis: str
    labels: list[str]
    lines: dict[str, list[float | None]]

    @property
    def chart(self) -> str:
        series = {model: list(enumerate(values)) for model, values in self.lines.items()}
        return charts.lines(series, self.axis, self.title, self.labels)

    @property
    def table(self) -> Table:
        rows = [
            [model, *("-" if value is None else f"{value:.3f}" for value in values)]
            for model, values in self.lines.items()
        ]
        return Table(self.title, ["Model", *self.labels], rows)


def _figure(entry: dict[str, Any], name: str) -> str:
    value, spread = entry.get(name), entry.get(f"{name}_std")
    return "-" if value is None else f"{value:.4f}" + (f" ±{spread:.4f}" if spread else "")


def _plot(results: Results, title: str, axis: str, table: str, key: str, measure: str) -> Plot:
    labels = list(dict.fromkeys(row[key] for entry in results for row in entry[table]))
    lines = {
        entry["model"]: [{r[key]: r[measure] for r in entry[table]}.get(label) for label in labels]
        for entry in results
    }
    return Plot(title, axis, [str(label) for label in labels], lines)


def plots(results: Results) -> list[Plot]:
    by_user = ("The user's training ratings", "by_user_ratings", "user_ratings")
    by_n = ("N", "precision_recall", "n")
    found = [
        _plot(results, "RMSE by the user's number of ratings", *by_user, "rmse"),
        _plot(results, "MAE by the user's number of ratings", *by_user, "mae"),
        _plot(results, "Precision at N, among each user's held-out items", *by_n, "precision"),
        _plot(results, "Recall at N, among each user's held-out items", *by_n, "recall"),
    ]
    return [plot for plot in found if plot.labels]


def summaries(results: Results) -> list[Table]:
    errors = [
        [e["model"], _figure(e, "rmse"), _figure(e, "mae"), f"{e['fit_seconds']:.2f}"]
        for e in results
        if e["rmse"] is not None
    ]
    listed = [entry for entry in results if entry["ndcg_at_10"] is not None]
    measures = {
        name: label for name, label in _OF_LISTS.items() if any(e[name] is not None for e in listed)
    }
    lists = [[entry["model"], *(_figure(entry, name) for name in measures)] for entry in listed]
    for entry in listed[:1]:
        for label, whose in {"most liked": "most_liked_", entry["simple_list"]: "simple_"}.items():
            lists.append([f"({label})", *(_figure(entry, whose + name) for name in measures)])
    split = SPLITS[results[0]["split"]]
    found = [
        Table(f"{split}: lists", ["Model", *measures.values()], lists),
        Table(f"{split}: predicted ratings", ["Model", "RMSE", "MAE", "Fit seconds"], errors),
    ]
    return [table for table in found if table.rows]


def render(results: Results) -> str:
    templates = Environment(loader=PackageLoader("palate_trainer.evaluation", "."), autoescape=True)
    page = templates.get_template("report.html")
    return page.render(tables=summaries(results), plots=plots(results), first=results[0])
