"""Times kiln and its peers, and updates those cases in bench/results."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import decode
import jobs
import matrices
import operations
import passes
import products
import results
import stencils
import torch
import walls
from harness import Bench, Case, card

# Each group's cases, and what its file's name has after the card's.
GROUPS: dict[str, tuple[Callable[[Bench], Iterator[Case]], str]] = {
    "core": (passes.core, ""),
    "gemv": (products.gemv, ""),
    "fused": (passes.fused, ""),
    "stencils": (stencils.stencils, ""),
    "jobs": (jobs.jobs, ""),
    "ops": (operations.operations, ""),
    "matmul": (matrices.matrices, ""),
    "decode": (lambda _: iter(()), ""),
    "matmul-shapes": (matrices.random_shapes, "-matmul-shapes"),
    "shapes": (products.shapes, "-shapes"),
    "sizes": (passes.sizes, "-sizes"),
}


def all_cases(bench: Bench, without: list[str]) -> Iterator[tuple[str, str, Callable[[], results.Measured]]]:
    for group, (cases, _) in GROUPS.items():
        for case in cases(bench):
            runs = {library: run for library, run in case.runs.items() if library not in without}
            yield group, case.name, partial(bench.measure, replace(case, runs=runs))
        for name, measure in (walls.CASES | {"decode": decode.CASES}).get(group, {}).items():
            yield group, name, partial(measure, bench)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the folder with libkiln.so and libpeers.so")
    parser.add_argument("--without", action="append", default=[], help="leave out a peer; compile is the slow one")
    parser.add_argument("names", nargs="*", help=f"cases, or groups of them: {', '.join(GROUPS)}. Default: all")
    arguments = parser.parse_args()
    torch.manual_seed(1)
    cases = list(all_cases(Bench(arguments.build), arguments.without))
    for unknown in set(arguments.names) - {word for group, name, _ in cases for word in (group, name)}:
        parser.error(f"there is no case or group called {unknown}")

    for group, name, measure in cases:
        if arguments.names and not {group, name} & set(arguments.names):
            continue
        times, moved = measure()
        path = results.FOLDER / f"{card()}{GROUPS[group][1]}.csv"
        results.write(path, results.read(path) | {name: (times, moved)})
        peers = "  ".join(f"{peer} {us / times['kiln']:.2f}x" for peer, us in times.items() if peer != "kiln")
        print(f"{name:20} {times['kiln']:9.2f} us  {peers}", flush=True)


if __name__ == "__main__":
    main()
