import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from streamcore.cli import commands, insight  # noqa: F401

ROOT = Path(__file__).parents[2]
GUIDE, TUTORIAL = ROOT / "CONTRIBUTING.md", ROOT / "docs/tutorial.md"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The sanitizers would learn nothing new here, and take minutes over it.
pytestmark = pytest.mark.skipif("STREAMCORE_CHECKED" in os.environ, reason="the checked build")


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def run_examples(page):
    """Every Python block and `streamcore` command, in order. Returns what the commands print."""
    names, printed = {}, []
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        for line in re.findall(r"(?m)^\$ streamcore (.*)", code.replace("\\\n", " ")):
            result = CliRunner().invoke(commands.streamcore, shlex.split(line, comments=True))
            assert result.exit_code == 0, (line, result.output, result.exception)
            printed.append(result.stdout)
    return printed


@pytest.mark.parametrize("page", [*PAGES, GUIDE, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    def headings(path):
        titles = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    prose = re.sub(r"`[^`]*`", "", page.read_text(encoding="utf-8"))
    for name, heading in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        assert not heading or heading in headings(target)


@pytest.mark.parametrize("page", [p for p in PAGES if p != TUTORIAL], ids=lambda page: page.name)
def test_every_example_runs(page, example_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "files"))
    assert len(run_examples(page)) == page.read_text(encoding="utf-8").count("\n$ streamcore ")


def test_the_tutorial_needs_no_files_and_shows_what_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, roles, _, late, decision, *_ = run_examples(TUTORIAL)
    assert re.search(r"request_id +row id", roles)
    assert "pending" in late.lower()
    assert re.search(r"cross=site:device .* best", decision)
    assert "bad window from 2026-03-02T09:00" in decision
    assert Path("small.sc").stat().st_size <= 100_000


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_contributing_guides_learner_compiles_and_learns(tmp_path):
    (_, kernel), (_, model) = blocks(GUIDE)
    pytest.importorskip("Cython")
    (tmp_path / "mean.pyx").write_text(kernel)
    env = os.environ | {"CFLAGS": f"-O0 -I{ROOT / 'src'}"}
    build = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", "mean.pyx"]
    subprocess.run(build, cwd=tmp_path, env=env | {"PYTHONPATH": str(ROOT / "src")}, check=True)
    code = model.replace("_streamcore.linear.mean", "mean")
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_the_api_reference_is_that_of_the_docstrings():
    builder = runpy.run_path(str(ROOT / "docs/build_api.py"))
    assert builder["PAGE"].read_text(encoding="utf-8") == builder["page"](), "run docs/build_api.py"


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_draws_its_picture(script, tmp_path):
    subprocess.run([sys.executable, script, tmp_path / "out.png"], check=True, capture_output=True)
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
