import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SELF_CONTAINED = r"```python\n((?:import|from) .*?)```"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_whole_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    links = re.findall(r"\]\((?!http)([^)#]+\.[a-z]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    for example in re.findall(SELF_CONTAINED, text, re.DOTALL):
        exec(example, {})


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_draws_its_picture(script, tmp_path):
    subprocess.run([sys.executable, script, tmp_path / "out.png"], check=True, capture_output=True)
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
