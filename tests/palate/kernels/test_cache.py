import os
import subprocess
import sys

import pytest

HELPER = """
from palate.kernels.compile import routine
from palate_constant import STEP
@routine
def helper(x):
    return x {} STEP
"""
KERNEL = """
from palate.kernels.compile import kernel
from palate_helper import helper
@kernel
def work(x):
    return helper(x)
"""
CALL = "from palate_kernel import work; print(work(10), len(work.stats.cache_hits))"


@pytest.fixture
def call(tmp_path):
    """Run the kernel in a new process. Gives its result, and whether it came from the cache."""
    (tmp_path / "palate_kernel.py").write_text(KERNEL)

    def run(step, operator, **variables):
        (tmp_path / "palate_constant.py").write_text(f"STEP = {step}")
        (tmp_path / "palate_helper.py").write_text(HELPER.format(operator))
        env = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
        output = subprocess.check_output([sys.executable, "-Bc", CALL], cwd=tmp_path, env=env)
        return tuple(map(int, output.split()))

    return run


def test_a_change_in_any_file_behind_a_kernel_compiles_it_again(call):
    runs = [call(2, "+"), call(2, "+"), call(2, "*"), call(3, "*")]
    assert runs == [(12, 0), (12, 1), (20, 0), (30, 0)]


def test_a_kernel_runs_with_nowhere_to_cache_it(call, tmp_path):
    (file := tmp_path / "__pycache__").touch()
    assert call(2, "+", HOME=str(file), XDG_CACHE_HOME=str(file)) == (12, 0)
