import base64
import html
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

import streamcore as sc

MARKUP = "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"
VALUES = [MARKUP, "$\\frac{$ {{ 7*7 }} &amp;", "</svg>\x07日本"]
LATE = {"time": "ts", "label_time": "sold_at", "window": "2h"}


def images(page):
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    return [ElementTree.fromstring(base64.b64decode(html.unescape(image))) for image in found]


@pytest.fixture(scope="module")
def marked_up(clicks, tmp_path_factory):
    """A report with every section, of a log with markup in its names and values."""
    path, column = tmp_path_factory.mktemp("report") / "report.html", f"<b>{MARKUP}</b>"
    log = clicks.assign(**{column: VALUES * 2000}).rename(columns={"sold": "<i>sold</i>"})
    log.loc[4000:4400, ["<i>sold</i>", "sold_at"]] = 1, np.nan
    log["sold_at"] = log.sold_at.fillna(log.ts).where(log["<i>sold</i>"] == 1)
    options = {"by": [column, "country"], "every": "2h", "guard": "rollback", "monitor": True}
    grid = {"bits": [10, 12], "cross": ["none", f"site:{column}"]}
    return sc.replay(log, label="<i>sold</i>", grid=grid, report=path, **options, **LATE), path


@pytest.fixture
def chromium(tmp_path):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    line = [program, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    return lambda *more: (
        subprocess.run(
            [*line, *more], capture_output=True, text=True, timeout=120, check=True
        ).stdout
    )


def test_the_page_has_every_section_and_needs_no_network(marked_up):
    run, path = marked_up
    page = path.read_text(encoding="utf-8")
    sections = "learning incidents leaderboard segments labels settings"
    assert re.findall(r'<section id="(\w+)"', page) == sections.split()
    assert len(images(page)) == 8
    assert f"{run.metrics['log_loss']:.5f}" in page
    assert run.incidents[0]["message"][:40] in page
    assert not re.search(r"https?:|<script|<link|url\(", page)


def test_users_text_stays_text_in_the_plots(marked_up):
    plots = images(marked_up[1].read_text(encoding="utf-8"))
    assert not [e for plot in plots for e in plot.iter() if e.tag.endswith(("script", "img"))]
    texts = {element.text for plot in plots for element in plot.iter()}
    assert {VALUES[1], "</svg>\\x07日本", "(blank)"} <= texts


def test_a_browser_shows_markup_as_text_and_draws_the_plots(marked_up, chromium, tmp_path):
    # Without the page's policy, so that escaping is tested on its own.
    page = re.sub("<meta http-equiv.*", "", marked_up[1].read_text(encoding="utf-8"))
    probe = """<script>onload = () => document.body.dataset.seen = [
        document.title.startsWith("Replay report"), document.querySelectorAll("script,b,i").length,
        [...document.images].filter(image => image.naturalWidth > 100).length,
        document.images.length, document.documentElement.scrollWidth <= innerWidth]</script>"""
    (probed := tmp_path / "probed.html").write_text(page + probe, encoding="utf-8")
    shown = chromium("--window-size=1280,900", "--dump-dom", probed.as_uri())
    assert 'data-seen="true,1,8,8,true"' in shown
    assert html.escape(MARKUP, quote=False) in shown

    picture = tmp_path / "page.png"
    chromium("--window-size=1280,900", f"--screenshot={picture}", marked_up[1].as_uri())
    lines = np.abs(imread(picture)[..., :3] - np.array([0x25, 0x63, 0xEB]) / 255).max(axis=2) < 0.1
    assert lines.sum() > 1000


@pytest.mark.parametrize(
    ("options", "plots"),
    [
        ({"label": "sold"}, 4),
        ({"label": "price", "by": "device", "every": 500, "grid": {"bits": [4, 8]}}, 5),
        ({"label": "device", "by": "country", "time": "ts"}, 3),
        ({"label": "sold", "delay": 100, "time": "ts", "monitor": True}, 4),
        ({"label": "sold", **LATE, "window": "9d", "by": "site", "grid": {"bits": [4, 8]}}, 2),
    ],
    ids=["plain", "a number", "many classes", "a delay in rows", "nothing scored"],
)
def test_any_run_has_a_report(clicks, tmp_path, options, plots):
    sc.replay(clicks, report=tmp_path / "report.html", **options)
    assert len(images((tmp_path / "report.html").read_text(encoding="utf-8"))) == plots


def test_one_row_has_a_report(tmp_path):
    run = sc.replay((np.ones((1, 2)), np.ones(1)), model="logistic", positive=1)
    run.write_report(tmp_path / "report.html")
    assert "undefined" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_plots_draw_the_run_s_tables_on_given_axes(marked_up):
    run, axes = marked_up[0], Figure().subplots()
    assert sc.report.calibration(run, axes) is axes
    assert axes.lines[1].get_ydata().tolist() == run.calibration["observed"].to_pylist()
    assert sc.report.learning_curve(run).lines[1].get_ydata()[-1] == run.metrics["log_loss"]
    steps = sc.report.loss_over_time(run).patches[1].get_data().values
    assert steps.tolist() == run.windows["log_loss"].to_pylist()


def test_a_plot_without_its_data_names_the_option(clicks):
    with pytest.raises(ValueError, match="it needs grid="):
        sc.report.leaderboard(sc.replay(clicks, label="sold"))


def test_a_report_never_replaces_an_input(write):
    log = write("log.csv", "site,y\na,1\nb,0\n")
    with pytest.raises(ValueError, match="--report would overwrite"):
        sc.replay(log, label="y", report=log)
