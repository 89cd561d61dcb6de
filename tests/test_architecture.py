import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
KERNELS = ROOT / "src/_streamcore"
# What each part may import besides itself. Every other part is an algorithm.
BELOW = {"core": set(), "reading": {"core"}, "model": {"core", "reading"}}
BELOW["replay"] = {"core", "model"}


def imports(path):
    return set(re.findall(r"^\s*(?:from|import|cimport) ([\w.]+)", path.read_text(), re.MULTILINE))


@pytest.mark.parametrize(
    "path", [p for s in ("py", "pyx", "pxd") for p in KERNELS.rglob(f"*.{s}")], ids=lambda p: p.name
)
def test_imports_run_one_way(path):
    part, modules = path.relative_to(KERNELS).parts[0].split(".")[0], imports(path)
    assert not [module for module in modules if module.split(".")[0] == "streamcore"]
    parts = {module.split(".")[1] for module in modules if module.startswith("_streamcore.")}
    assert parts - {part} <= BELOW.get(part, parts)


def test_every_compiled_module_has_a_stub():
    assert [p for p in KERNELS.rglob("*.pyx") if not p.with_suffix(".pyi").exists()] == []


def test_a_plain_replay_imports_no_heavy_library(write):
    log = write("log.csv", "site,click\na,1\nb,0\n")
    code = f"""
import sys, streamcore
streamcore.replay({str(log)!r}, label="click")
print(*{{"pyarrow", "pandas", "rich", "scipy", "matplotlib", "dateutil"}} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
