import io
import re
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import pytest

import streamcore as sc

SMALL = {"label": "sold", "bits": 12, "on_notice": len}
NAMES = "a.csv", "a.csv.gz", "a.csv.zip", "a.parquet", "a.feather"


class Whole(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


class Ranges(Whole):
    def send_head(self):
        if not (asked := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")):
            return super().send_head()
        data = Path(self.translate_path(self.path)).read_bytes()[int(asked[1]) : int(asked[2]) + 1]
        self.send_response(206)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        return io.BytesIO(data)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, table):
    folder = tmp_path_factory.mktemp("served")
    for name in NAMES[:3]:
        table.to_csv(folder / name, index=False)
    table.to_parquet(folder / "a.parquet", row_group_size=1000)
    table.to_feather(folder / "a.feather")
    return folder


@pytest.fixture(scope="module", params=[Whole, Ranges])
def web(request, folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(request.param, directory=folder)) as server:
        server.handle_error = lambda *_: None  # Readers hang up once they have the head.
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}", request.param is Ranges
        server.shutdown()


@pytest.fixture
def memory(folder):
    files = fsspec.filesystem("memory")
    files.pipe({f"/logs/{name}": (folder / name).read_bytes() for name in NAMES})
    files.pipe("/logs/_SUCCESS", b"")
    yield "memory://logs"
    files.rm("/logs", recursive=True)


@pytest.mark.parametrize("name", NAMES)
def test_a_remote_file_is_read_like_a_local_one(name, folder, web, memory):
    local = sc.replay(folder / name, **SMALL).model
    for url in f"{memory}/{name}", f"{web[0]}/{name}?token=secret":
        model = sc.replay(url, **SMALL).model
        assert model == local and model.history.facts["inputs"][0]["name"] == name
        assert sc.replay(url, resume=model, on_notice=len).new_rows == 0


def test_globs_and_folders(memory, web):
    assert sc.replay(memory, **SMALL).rows == 30_000
    assert sc.replay(f"{memory}/a.csv*", **SMALL).rows == 18_000
    assert sc.replay(f"{web[0]}/*.parquet", **SMALL).rows == 6000


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_workers_read_ranges_if_the_server_has_them(name, folder, web, client):
    options = SMALL | {"client": client, "sync_every": 1500}
    run = sc.replay(f"{web[0]}/{name}", **options)
    shards = 2 if web[1] or name == "a.parquet" else 1
    assert run.model == sc.replay(folder / name, **options, shards=shards).model


def test_errors_name_the_path(memory, web, client, monkeypatch):
    for url in f"{memory}/b.csv", f"{web[0]}/b.csv":
        with pytest.raises(FileNotFoundError, match=re.escape(url)):
            sc.replay(url, **SMALL)
    with pytest.raises(sc.InputError, match="no file matches"):
        sc.replay(f"{memory}/*.vw")
    with pytest.raises(sc.InputError, match="a worker cannot find memory:"):
        sc.replay(f"{memory}/a.csv", **SMALL, client=client)
    with pytest.raises(ValueError, match="--save needs a local file"):
        sc.replay(f"{memory}/a.csv", **SMALL, save=f"{memory}/m.sc")
    monkeypatch.setitem(sys.modules, "fsspec.core", None)
    with pytest.raises(sc.InputError, match=r"streamcore-ml\[remote\]"):
        sc.replay(f"{memory}/a.csv", **SMALL)


@pytest.mark.parametrize("inside", ["logs/*.csv", "logs", "logs/"])
def test_a_glob_or_a_folder_keeps_the_rest_of_its_url(tmp_path, inside):
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        for day in 1, 2:
            archive.writestr(f"logs/{day}.csv", f"site,y\na{day},1\nb,0\n")
    assert sc.replay(f"zip://{inside}::{(tmp_path / 'logs.zip').as_uri()}", label="y").rows == 4
