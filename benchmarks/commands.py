"""Time the commands from outside: wall time with start-up, and peak memory.

    python benchmarks/commands.py [warm] [cold] [million] [--rows N]

`warm` runs every command. `cold` times small margin fits with an empty compile cache and with a full one.
`million` fits and predicts a large file of generated customers, and interrupts those commands.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SSLM = [sys.executable, "-m", "sslm"]
FIT = "fit customers.csv --target left --force --out"
RUN = "run table2 --set replications=2 --jobs 1 --out"
COMPILING = [f"{FIT} auto.sslm", f"{FIT} ssvm.sslm --method ssvm", f"{FIT} graph.sslm --method graph"]
PREDICTING = [f"predict {name}.sslm new_customers.csv" for name in ("auto", "ssvm", "graph")]
REPORTING = ["table run", "compare run run", "plot run --out plots --format png"]
ESTIMATORS = ["SVM", "TSVM", "SSVM", "SPSI"]
SMALL_FIT = """
import sys, numpy, sslm
name, kernel = sys.argv[1:]
random = numpy.random.default_rng(0)
X = random.normal(size=(200, 10))
y = (X[:, 0] + random.normal(size=200) > 0).astype(int)
if name != "SVM":
    y[20:] = -1
getattr(sslm, name)(kernel=kernel).fit(X, y).predict(X)
"""
MEMORY_TARGET, STOP_TARGET, COLD_TARGET = 500, 2, 3


def measure(command: str, note: str = "", **environment: str) -> None:
    start, last, longest = time.perf_counter(), time.perf_counter(), 0.0
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen([*SSLM, *command.split()], env=os.environ | environment, **streams)
    lines = []
    for line in process.stderr:
        lines.append(line)
        longest, last = max(longest, time.perf_counter() - last), time.perf_counter()
    _, status, usage = os.wait4(process.pid, 0)
    seconds, process.returncode = time.perf_counter() - start, status
    if status:
        sys.exit(f"sslm {command} failed:\n{''.join(lines)}")
    if seconds > 10:
        note += f" (silent for {max(longest, time.perf_counter() - last):.0f} s at most)"
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(f"{seconds:7.2f} s {megabytes:6.0f} MB  sslm {command} {note}", flush=True)


def interrupt(command: str, after: float) -> None:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*SSLM, *command.split()], **quiet) as process:
        time.sleep(after)
        if process.poll() is not None:
            return
        start = time.perf_counter()
        process.send_signal(signal.SIGINT)
    seconds = time.perf_counter() - start
    print(f"{seconds:7.2f} s to stop (target {STOP_TARGET} s), {after} s into sslm {command}", flush=True)


def warm() -> None:
    for command in [*COMPILING, *PREDICTING, f"{RUN} first"]:
        subprocess.run([*SSLM, *command.split()], capture_output=True, check=True)
    small = ["--help", "list", "sample --force", *COMPILING, *PREDICTING]
    for command in [*small, f"{RUN} run", *REPORTING, "figure 2 --format png"]:
        measure(command)


def cold() -> None:
    # A run always compiles, so after it the later fits find machine code.
    subprocess.run([*SSLM, *f"{RUN} compiled".split()], capture_output=True, check=True)
    for name in ESTIMATORS:
        for kernel in "linear", "gaussian":
            _first_and_later(f"{name}(kernel={kernel!r})", ["-c", SMALL_FIT, name, kernel])
        command = f"{FIT} fit.sslm --method {name.lower()}"
        _first_and_later(f"sslm {command}", ["-m", "sslm", *command.split()])
    measure(f"{RUN} cold", "(cold)", NUMBA_CACHE_DIR="empty")


def _first_and_later(work: str, arguments: list[str]) -> None:
    later = min(_seconds(arguments) for _ in range(2))
    with tempfile.TemporaryDirectory() as empty:
        first = _seconds(arguments, NUMBA_CACHE_DIR=empty)
    verdict = f"target {COLD_TARGET}x: {'met' if first <= COLD_TARGET * later else 'MISSED'}"
    print(f"{first:7.2f} s cold, {later:.2f} s warm, {first / later:.1f}x ({verdict})  {work}", flush=True)


def _seconds(arguments: list[str], **environment: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, capture_output=True, check=True
    )
    return time.perf_counter() - start


def million(n_rows: int) -> None:
    # A child's peak memory counts that of this process, so another one writes the file.
    code = (
        "import numpy, make_examples\n"
        f"table = make_examples.customers({n_rows}, numpy.random.default_rng(0))\n"
        "table.loc[100:, 'left'] = ''\n"
        "table.to_csv('large.csv', index=False)"
    )
    scripts = {"PYTHONPATH": str(Path(__file__).resolve().parents[1] / "scripts")}
    subprocess.run([sys.executable, "-c", code], env=os.environ | scripts, check=True)
    print(f"large.csv: {n_rows:,} rows, 100 labels, {Path('large.csv').stat().st_size / 1e6:.0f} MB")
    fit = "fit large.csv --target left --force --out"
    commands = f"{fit} auto.sslm", f"{fit} ssvm.sslm --method ssvm --param C1=1 --param C2=0.01 --param C3=1"
    for command in commands:
        measure(command)
    for name in "auto", "ssvm":
        measure(f"predict {name}.sslm large.csv --out out.csv --force", f"(target {MEMORY_TARGET} MB)")
    for command in [*commands, "predict auto.sslm large.csv --out out.csv --force"]:
        for after in 1, 4:
            interrupt(command, after)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["warm", "cold", "million"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    parts = {"warm": warm, "cold": cold, "million": lambda: million(arguments.rows)}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        subprocess.run([*SSLM, "sample"], capture_output=True, check=True)
        for part in arguments.parts:
            parts[part]()
