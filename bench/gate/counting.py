"""Runs a built tree's cases under callgrind, and reads the counts."""

import os
import platform
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

#: Instructions by name: for each case in the kernels and in all, and for each compiled module.
Counts = dict[str, int]

IN_ALL = " (in all)"


def toolchain(tree: Path) -> str:
    """What the counts depend on, besides our source."""
    kernel = next((tree / "src/_streamcore").glob(f"model.{sys.implementation.cache_tag}*.so"))
    binary = kernel.read_bytes()
    compilers = sorted(set(re.findall(rb"(?:GCC: |[\w ]*clang version )[ -~]+", binary)))
    cython = re.search(rb"_cython_(\d\w+)", binary)
    assert cython is not None
    flags = set(Path("/proc/cpuinfo").read_text().split())
    has_avx2 = {"avx2", "bmi2"} <= flags and "STREAMCORE_NO_AVX2" not in os.environ
    parts = [platform.machine() + " with AVX2" * has_avx2, *map(bytes.decode, compilers)]
    return ", ".join(
        [
            *parts,
            f"Cython {cython[1].decode().replace('_', '.')}",
            f"Python {platform.python_version()}",
        ]
    )


def by_object(profile: str) -> Counter[str]:
    """The instructions that each shared object ran itself, from an uncompressed callgrind file."""
    counts, current, after_call = Counter[str](), "", False
    for line in profile.splitlines():
        if line.startswith("ob="):
            current = line[3:]
        elif line[:1].isdigit() and not after_call:  # That one has the cost of the whole call.
            counts[current] += sum(map(int, line.split()[1:2]))
        after_call = line.startswith("calls=")
    return counts


def count(tree: Path) -> Counts:
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(tree), str(tree / "src")]),
        "PYTHONHASHSEED": "0",
        "OPENBLAS_NUM_THREADS": "1",
    }
    counts, modules = Counts(), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        line = ["valgrind", "--quiet", "--tool=callgrind", "--instr-atstart=no"]
        line += ["--zero-before=getpgrp", "--dump-before=getppid", "--compress-strings=no"]
        line += ["--compress-pos=no", f"--callgrind-out-file={folder}/case"]
        line += [sys.executable, "-m", "bench.gate.cases"]
        names = subprocess.check_output(line, cwd=tree, env=environment, text=True).splitlines()
        for number, name in enumerate(names, 1):
            objects = by_object(Path(f"{folder}/case.{number}").read_text(errors="replace"))
            ours = {
                f"module {module[1]}": instructions
                for path, instructions in objects.items()
                if (module := re.search(r"/_streamcore/([\w/]+)\.", path))
            }
            counts[name], counts[name + IN_ALL] = sum(ours.values()), objects.total()
            modules.update(ours)
    return counts | dict(sorted(modules.items()))
