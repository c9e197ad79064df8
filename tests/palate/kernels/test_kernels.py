"""The hand-written building blocks against numpy, LAPACK and SciPy."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from palate.kernels import best, linear, normal, spread
from palate.kernels.lanes import load, padded, prefetch, splat, splat_at, store, total
from palate_trainer.numerics import randomness

f32 = np.float32
SHAPES = {"width": st.sampled_from([8, 16, 40]), "count": st.integers(0, 250)}


def called(routine):
    """A routine can be called only from compiled code."""
    return numba.njit(lambda *arguments: routine(*arguments))


dot, add_row, add_rows, add_gram, factorise, solve_lower, solve_upper = (
    called(getattr(linear, name))
    for name in (
        "dot",
        "add_row",
        "add_rows",
        "add_gram",
        "factorise",
        "solve_lower",
        "solve_upper",
    )
)


def problem(width, count):
    rng = np.random.default_rng([width, count])
    rows, weights = np.int32(rng.integers(30, size=count)), f32(rng.random(count))
    return padded(rng.normal(size=(30, width))), rows, weights, f32(rng.normal(size=width))


def test_lanes_do_arithmetic_on_eight_floats_at_any_offset():
    @numba.njit
    def work(table, out):
        prefetch(table, 10**6)
        store(out, 1, load(table, 3) * splat(2) - load(table, 8) + splat_at(table, 5))
        return total(load(table, 1))

    table, out = f32(np.arange(16) ** 2), np.zeros(10, f32)
    assert work(table, out) == table[1:9].sum()
    assert list(out) == [0, *(2 * table[3:11] - table[8:] + table[5]), 0]


def test_padding_adds_zeros_and_starts_on_a_cache_line():
    wide = padded(np.ones((3, 9)))
    assert (wide.shape, wide.sum(), wide[:, :9].min(), wide.ctypes.data % 64) == ((3, 16), 27, 1, 0)


@given(**SHAPES)
def test_products_and_sums_of_rows(width, count):
    table, rows, weights, vector = problem(width, count)
    assert dot(table, 7, vector) == pytest.approx(table[7] @ vector, abs=1e-4)
    expected = vector + 3 * table[7] + weights @ table[rows]
    add_row(vector, f32(3), table, 7)
    add_rows(vector, weights, table, rows)
    assert vector == pytest.approx(expected, abs=1e-3)


@given(**SHAPES)
def test_a_ridge_solve(width, count):
    table, rows, weights, vector = problem(width, count)
    exact = np.eye(width) + table[rows].T * np.float64(weights) @ table[rows]
    solution, gram = np.linalg.solve(exact, vector), np.eye(width, dtype=f32)
    add_gram(gram, table, rows, weights, np.empty((linear.GATHER_ROWS, width), f32))
    assert np.triu(gram) == pytest.approx(np.triu(exact), abs=1e-3)
    factorise(gram)
    upper = np.triu(gram, 1) + np.diag(1 / gram.diagonal())
    assert upper == pytest.approx(np.linalg.cholesky(exact).T, abs=1e-3)
    solve_lower(gram, vector)
    solve_upper(gram, vector)
    assert vector == pytest.approx(solution, abs=1e-3)


def test_a_singular_matrix_still_has_a_finite_factor():
    factorise(gram := np.ones((8, 8), f32))
    assert np.isfinite(gram).all()


def test_the_normal_distribution():
    points = f32([*np.linspace(-9, 9, 1001), -np.inf, np.inf])
    for name in ("cdf", "pdf"):
        ours = called(getattr(normal, name))
        exact = getattr(stats.norm, name)(points)
        assert [ours(x) for x in points] == pytest.approx(exact, abs=2e-6)
    assert called(normal.cdf)(f32("nan")) == pytest.approx(0)


@pytest.mark.parametrize("ends", [(-1e3, 0), (-1, 2), (0.5, 1), (3, 1e3), (-5, -4), (1, 1.001)])
def test_the_truncated_normal(ends):
    exact, shares = stats.truncnorm(*ends), f32(np.linspace(0.01, 0.99, 99))
    moments, draw = called(normal.truncated_moments), called(randomness.truncated_normal)
    assert moments(*f32(ends)) == pytest.approx(exact.stats(), abs=2e-3)
    drawn = sorted(draw(*f32(ends), share) for share in shares)
    assert drawn == pytest.approx(exact.ppf(shares), abs=5e-3)


def test_random_numbers_are_normal_and_independent_of_their_neighbours():
    draw = called(randomness.normal)
    one, other = ([draw(np.uint64(stream), n) for n in range(20_000)] for stream in (1, 2))
    assert stats.kstest(one, "norm").pvalue > 0.01
    assert np.corrcoef([one[1:], one[:-1], other[1:]]) == pytest.approx(np.eye(3), abs=0.03)


offer, sort_best_first = called(best.offer), called(best.sort_best_first)


@given(scores=st.lists(st.integers(-5, 5), max_size=40), count=st.integers(1, 12))
def test_the_best_rows_are_kept_and_earlier_ones_win_ties(scores, count):
    rows, kept_scores, kept, worst = np.empty(count, np.int32), np.empty(count), 0, -np.inf
    for row, score in enumerate(scores):
        if score > worst:
            kept, worst = offer(rows, kept_scores, kept, row, float(score))
    sort_best_first(rows, kept_scores, kept)
    assert list(rows[:kept]) == sorted(range(len(scores)), key=lambda row: -scores[row])[:count]


keep_best, four_dots, spread_rows = map(called, (best.keep_best, linear.four_dots, spread.spread))


@given(
    st.lists(st.sampled_from([-1, -0.0, 0, 0.5, 2]) | st.floats(-1e6, 1e6, width=32), max_size=60),
    st.integers(1, 20),
)
def test_the_best_above_zero_are_kept_in_their_order_and_the_earlier_win_ties(given, count):
    rows, scores = np.arange(len(given), dtype=np.int32), np.array(given, f32)
    wanted = sorted(sorted(rows[scores > 0].tolist(), key=lambda row: -given[row])[:count])
    kept = keep_best(rows, scores, count)
    assert (rows[:kept].tolist(), scores[:kept].tolist()) == (wanted, [given[n] for n in wanted])


@given(width=SHAPES["width"], row=st.integers(0, 29), first=st.integers(0, 26))
def test_four_dots_equal_a_product(width, row, first):
    table = problem(width, 0)[0]
    wanted = table[first : first + 4] @ table[row]
    assert four_dots(table, row, table, first) == pytest.approx(wanted.tolist(), abs=1e-4)


@given(st.lists(st.integers(0, 11), max_size=20), st.sampled_from([1, 4096]))
def test_rows_are_added_up_though_their_keys_collide(sources, apart):
    rng = np.random.default_rng(len(sources))
    entries, ends = np.empty(100, spread.ENTRY), np.sort(rng.integers(101, size=11))
    entries["key"], entries["weight"] = apart * rng.integers(30, size=100), rng.random(100)
    spans, weights = np.int32(np.c_[ends[:-1], ends[1:]]), f32(rng.random((len(sources), 3)))
    wanted = {}
    for source, own in zip(sources, weights, strict=True):
        for key, weight in entries[slice(*spans[source])].tolist() if source < 10 else ():
            wanted[key] = wanted.get(key, 0) + weight * own
    keys, values, _ = spread_rows(spans, entries, np.array(sources, np.int32), weights)
    assert keys[1:].tolist() == list(wanted)
    assert values == pytest.approx(np.array([np.zeros(3), *wanted.values()]), rel=1e-4)
