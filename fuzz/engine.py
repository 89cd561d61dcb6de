"""One libFuzzer process: python -m fuzz.engine TARGET CORPUS [libFuzzer's arguments]"""

import sys
import warnings
from pathlib import Path

import atheris

name, corpus = sys.argv[1], Path(sys.argv[2])
# Each process needs files of its own, and libFuzzer exits without cleaning up.
(scratch := corpus.with_name(f"{name}-scratch")).mkdir(exist_ok=True)
warnings.simplefilter("ignore")
# The kernels count their own coverage. Of Python, only the code that reads bytes is worth its cost.
with atheris.instrument_imports(include=["streamcore"]):
    import streamcore.sources.arff
    import streamcore.sources.delimited
    import streamcore.sources.jsonlines  # noqa: F401

if name == "loader":
    from fuzz.loader import Loader

    target = Loader(scratch)
else:
    from fuzz.parsers import Records, Text

    target = Records() if name == "records" else Text(name, scratch)
for number, seed in enumerate(target.seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
(words := scratch / "dictionary").write_text(
    "".join('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in target.words)
)
atheris.Setup([sys.argv[0], f"-dict={words}", *sys.argv[3:]], target)
atheris.Fuzz()
