"""The files in bench/results."""

import csv
from pathlib import Path

FOLDER = Path(__file__).with_name("results")

# Each library's microseconds, and the bytes that kiln moves.
Measured = tuple[dict[str, float], int]
Results = dict[str, Measured]


def read(path: Path) -> Results:
    results: Results = {}
    for row in csv.DictReader(path.read_text().splitlines() if path.exists() else []):
        results.setdefault(row["case"], ({}, int(row["bytes"])))[0][row["library"]] = float(row["us"])
    return results


def write(path: Path, results: Results) -> None:
    lines = ["case,library,us,bytes"]
    for case, (times, moved) in results.items():
        lines += [f"{case},{library},{us:.3f},{moved}" for library, us in times.items()]
    path.parent.mkdir(exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text("\n".join(lines) + "\n")
    draft.replace(path)
