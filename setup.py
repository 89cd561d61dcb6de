"""Compiles every .pyx under src/. Metadata lives in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

SHARED_MODULE = "_streamcore._cyutility"
# Raw pointers escape Cython's bounds checks, so the checked build adds ASan and UBSan. It needs
# clang, and also counts coverage, so that the tests and the fuzzers share it. See fuzz/checked.
CHECKED = os.environ.get("STREAMCORE_CHECKED") == "1"
JOBS = os.cpu_count() or 1

if sys.platform == "win32":
    compile_flags = ["/O2", "/fp:precise"]
else:
    # No contraction into fused multiply-adds: results must not depend on the CPU.
    compile_flags = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"]
    compile_flags.append("-fno-wrapv")  # Python's own flags turn it on, which slows loops.
    if CHECKED:
        # Optimising would triple the time to compile, and drop some of the faults to be found.
        compile_flags += ["-O0", "-gline-tables-only", "-fno-sanitize-recover=all"]
        compile_flags.append("-fsanitize=address,undefined,fuzzer-no-link")
        # Cython's own code adds 0 to NULL, and calls functions through pointers of other types.
        compile_flags.append("-fno-sanitize=pointer-overflow,function")
    # Unlike CFLAGS these come last, so that -O0 can give a quick build.
    compile_flags += os.environ.get("STREAMCORE_CFLAGS", "").split()


def extension(name: str, source: str) -> Extension:
    return Extension(
        name,
        [source],
        include_dirs=["src"],
        depends=["src/_streamcore/core/intrinsics.h", "setup.py"],
        extra_compile_args=compile_flags,
    )


extensions = [
    extension(".".join(path.with_suffix("").parts[1:]), path.as_posix())
    for path in sorted(Path("src").rglob("*.pyx"))
]
extensions.append(extension(SHARED_MODULE, "_cyutility.c"))
if os.environ.get("STREAMCORE_SKIP_KERNELS") == "1":  # For the Makefile, and to make an sdist.
    extensions = []

setup(
    packages=find_packages(include=["streamcore*"]) + find_packages("src"),
    package_dir={"streamcore": "streamcore", "_streamcore": "src/_streamcore"},
    package_data={"": ["py.typed", "*.pyi", "*.html", "*.css", "*.j2"]},
    include_package_data=False,
    options={"build_ext": {"parallel": JOBS}},
    ext_modules=cythonize(
        extensions,
        include_path=["src"],
        build_dir="build/checked" if CHECKED else "build/cython",
        quiet=True,
        shared_utility_qualified_name=SHARED_MODULE,
        compiler_directives={
            "language_level": 3,
            "auto_pickle": False,
            "boundscheck": CHECKED,
            "cdivision": True,
            "initializedcheck": CHECKED,
            "show_performance_hints": not CHECKED,
            "wraparound": False,
        },
    ),
)
