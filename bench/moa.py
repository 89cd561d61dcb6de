"""Times a piece of Java against MOA, in a virtual machine that is already warm.

Needs a JDK and MOA's jar: `pip install --no-deps capymoa`, or set MOA_JAR to the file.
"""

import os
import shutil
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

PROGRAM = Template("""
import java.nio.*;
import java.nio.file.*;

public class Timed {
    static double[][] rows;
    $fields

    static void prepare() throws Exception { $prepare }

    static double work() throws Exception { $work }

    public static void main(String[] args) throws Exception {
        DoubleBuffer numbers = ByteBuffer.wrap(Files.readAllBytes(Path.of(args[0])))
            .order(ByteOrder.LITTLE_ENDIAN).asDoubleBuffer();
        rows = new double[$height][$width];
        for (double[] row : rows) numbers.get(row);
        prepare();
        long warm = System.nanoTime() + $warm_up_nanoseconds;
        do work(); while (System.nanoTime() < warm);
        double best = Double.POSITIVE_INFINITY, outcome = 0;
        for (int i = 0; i < $repeats; i++) {
            long start = System.nanoTime();
            outcome = work();
            best = Math.min(best, (System.nanoTime() - start) / 1e9);
        }
        System.out.println(best + " " + outcome);
    }
}
""")


class Timing(NamedTuple):
    seconds: float
    outcome: float


def find_jar() -> Path:
    if "MOA_JAR" in os.environ:
        return Path(os.environ["MOA_JAR"])
    # Found without importing it, since the package's own dependencies are not installed.
    if (package := find_spec("capymoa")) is None or package.origin is None:
        raise RuntimeError("MOA is missing: run `pip install --no-deps capymoa`, or set MOA_JAR")
    return Path(package.origin).parent / "jar/moa.jar"


def time_java(
    work: str,
    rows: ArrayLike,
    *,
    fields: str = "",
    prepare: str = "",
    repeats: int = 3,
    warm_up_seconds: float = 2.0,
) -> Timing:
    """The shortest time of `work`, and the number that it returns, such as an accuracy.

    `work` and `prepare` are bodies of Java methods that see the matrix as `double[][] rows`.
    `prepare` runs once, untimed, to fill the static `fields`, for instance with MOA's instances.
    """
    if shutil.which("java") is None:
        raise RuntimeError("timing MOA needs a JDK, version 11 or later")
    table = np.atleast_2d(np.asarray(rows, "<f8"))
    source = PROGRAM.substitute(
        fields=fields,
        prepare=prepare,
        work=work,
        height=table.shape[0],
        width=table.shape[1],
        repeats=repeats,
        warm_up_nanoseconds=f"{int(warm_up_seconds * 1e9)}L",
    )
    with tempfile.TemporaryDirectory() as folder:
        program, numbers = Path(folder, "Timed.java"), Path(folder, "rows")
        program.write_text(source)
        table.tofile(numbers)
        command = ["java", "-cp", find_jar(), program, numbers]
        run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode:
        raise RuntimeError(f"Java failed:\n{run.stderr}")
    return Timing(*map(float, run.stdout.split()[-2:]))
