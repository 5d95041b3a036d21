import os
import subprocess
import sys

MODULE = """
from cosim_network.compiling import entry, optional

@optional
def halves(number: int) -> tuple[int, float]:
    return number // 2, number / 2

@entry
def halved(number: int, wanted: bool) -> float:
    return halves(number)[1] if wanted else 0.0
"""
USE = """
import pytest, seldom
from cosim_network.compiling import include

assert seldom.halved(3, False) == 0
with pytest.raises(AssertionError, match="seldom is not included"):
    seldom.halved(3, True)
include(seldom)
assert seldom.halved(3, True) == 1.5
print(sum(seldom.halved.stats.cache_misses.values()))
"""


def test_an_optional_function_waits_for_include_and_two_processes_compile_its_caller_once(tmp_path):
    (tmp_path / "seldom.py").write_text(MODULE)
    own_cache = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_CACHE")}
    both = [
        subprocess.Popen([sys.executable, "-c", USE], cwd=tmp_path, env=own_cache, stdout=subprocess.PIPE)
        for _ in range(2)
    ]
    assert sorted(process.communicate()[0].strip() for process in both) == [b"0", b"1"]
    assert [process.returncode for process in both] == [0, 0]
