"""Both tables of the MF-MPC slides, and the BCS comparison, beside the published figures."""

import numpy as np

from benchmarks.public import load
from benchmarks.service import predictions, trained_server
from palate.progress import SILENT
from palate.registry import parse_settings
from palate.settings import load_settings
from palate_trainer.cluster import open_runner
from palate_trainer.evaluation.compare import compare, hold_out_ratings
from palate_trainer.numerics.measures import rmse

# (MAE, RMSE) on ML-100K, then on ML-1M, from Pan and Ming's slides.
FIRST_TABLE = {
    "user-mean": [(0.8348, 1.0417), (0.8289, 1.0355)],
    "user-knn": [(0.7576, 0.9637), (0.7560, 0.9531)],
    "mf": [(0.7478, 0.9448), (0.6956, 0.8832)],
    "svdpp": [(0.7266, 0.9253), (0.6655, 0.8511)],
    "mf-mpc": [(0.7092, 0.9091), (0.6596, 0.8439)],
}
SECOND_TABLE = {("mf", 120): [0.9439, 0.8719], ("svdpp", 80): [0.9209, 0.8477]}
PAPERS_PENALTY = {"ml-100k": 0.001, "ml-1m": 0.01}
BCS = ["baseline", "bcs", "bcs-user", "bcs-item", "bcs-user-item"]


def evaluated(name, models, folds=5):
    public = load(name)
    order = np.lexsort((public.ratings.item, public.ratings.user))
    tested = np.where(public.folds < folds, public.folds, -1)[order].astype(np.int8)
    chosen = [(model, parse_settings(model, params)) for model, params in models]
    with open_runner(load_settings()) as runner:
        data = public.dataset(public.ratings)
        parts = [hold_out_ratings(data, tested == fold) for fold in range(tested.max() + 1)]
        return compare(parts, chosen, runner, SILENT)


def spread(entry, measure):
    deviation = entry[f"{measure}_std"]
    return f"{entry[measure]:.4f}" + (f" ± {deviation:.4f}" if deviation else "")


def over_http(name):
    public, errors = load(name), []
    options = ["--model", "mf-mpc", "--set", f"regularization={PAPERS_PENALTY[name]}"]
    for train, test in map(public.split, range(5)):
        with trained_server(public.dataset(train), *options) as (client, _):
            errors.append(rmse(predictions(client, test)[:, 0], test.rating))
    return f"{np.mean(errors):.4f} ± {np.std(errors, ddof=1):.4f}"


def run():
    first, second = [], []
    for index, name in enumerate(PAPERS_PENALTY):
        entries = evaluated(name, [(model, {}) for model in FIRST_TABLE])
        for entry in entries:
            mae, error = FIRST_TABLE[entry["model"]][index]
            ours = spread(entry, "mae"), spread(entry, "rmse")
            first.append(
                [name, f"`{entry['model']}`", ours[0], f"{mae:.4f}", ours[1], f"{error:.4f}"]
            )
        published = f"{FIRST_TABLE['mf-mpc'][index][1]:.4f}"
        first.append(
            [name, "`mf-mpc`, the slides' λ, over HTTP", "", "", over_http(name), published]
        )
        wide = evaluated(name, [(model, {"factors": factors}) for model, factors in SECOND_TABLE])
        for entry, ((model, factors), theirs) in zip(wide, SECOND_TABLE.items(), strict=True):
            second.append([name, f"`{model}`", factors, spread(entry, "rmse"), theirs[index]])
        second.append([name, "`mf-mpc`", 20, spread(entries[-1], "rmse"), published])
    yield "slides 1", [["Set", "Model", "MAE", "Published", "RMSE", "Published"], *first]
    yield "slides 2", [["Set", "Model", "Factors", "RMSE", "Published"], *second]

    rows = []
    for name, folds in (("ml-100k", 5), ("ml-1m", 1)):
        for entry in evaluated(name, [(model, {}) for model in BCS], folds):
            few = next(band for band in entry["by_user_ratings"] if band["user_ratings"] == "5-19")
            at_10 = next(point for point in entry["precision_recall"] if point["n"] == 10)
            figures = [
                f"{value:.4f}" for value in (few["rmse"], at_10["precision"], at_10["recall"])
            ]
            rows.append(
                [name, f"`{entry['model']}`", spread(entry, "mae"), spread(entry, "rmse"), *figures]
            )
    yield (
        "bcs",
        [
            ["Set", "Model", "MAE", "RMSE", "RMSE, users with 5-19", "Precision@10", "Recall@10"],
            *rows,
        ],
    )

    models = ["baseline", "mf", "svdpp", "mf-mpc", "bcs", "bcs-item"]
    sparse_sets = ["ml-latest-small", "movietweetings"]
    columns = [evaluated(name, [(model, {}) for model in models], 1) for name in sparse_sets]
    rows = [
        [f"`{row[0]['model']}`", *(spread(e, "rmse") for e in row)]
        for row in zip(*columns, strict=True)
    ]
    yield "sparse sets", [["RMSE", *sparse_sets], *rows]
