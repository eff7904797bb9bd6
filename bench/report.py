"""Writes the figures in the README and docs/performance.md, and the plots, from bench/results."""

import argparse
import csv
import re
import statistics
from collections.abc import Iterable
from pathlib import Path

import results
import summary

ROOT = Path(__file__).parent.parent
TIE = 1.02
PEERS = {"cub": "CUB", "cublas": "cuBLAS", "torch": "PyTorch", "compile": "torch.compile", "cupy": "CuPy"}
JOBS = {
    "softmax": "Three calls fused, on rows of 32768 x 1024",
    "softmax-long": "The same on 4096 x 32768, bf16",
    "layernorm": "Three calls fused, with gain and bias, bf16, 32768 x 4096",
    "atax": "A'(A x), row-major, 16384 x 8192",
    "bicg": "A p and A' r, the same A",
    "gemver": "A += u v' + p q'; x += b A' y + z; w += a A x; 8192²",
    "cg-step": "A step of conjugate gradients, f64, 2048², reused",
    "nearest": "The nearest of 16 centres, for 2^22 points of 16",
    "nbody": "Three accelerations of 16,384 bodies, reused",
}
WORK = {
    "mul-large": "a b, 2^28",
    "mul-medium": "a b, 2^20",
    "mul-small": "a b, 2^16",
    "mul-i8": "a b, i8, 2^26",
    "mul-offsets": "a b, f16, 2^26, each pointer aligned differently",
    "mul-mixed": "f16 times f32, 2^26",
    "add-pitched": "A + B, 8191², pitch 8192",
    "add-pitched-f16": "The same in f16",
    "add-broadcast": "A + row, f16, 8192²",
    "add-transposed": "A + B', 8192²",
    "add-transposed-f16": "The same in f16",
    "gt-bool": "a > b to bytes, 2^28",
    "gt-bits": "a > b to bits, 2^28; the peers write bytes",
    "gt-f16": "a > b to bytes, f16, 2^26",
    "fused": "a > b ? a b + c : c / 2, 2^26",
    "chain-reused": "x = c y, y = c x, …, 2^23, reused",
    "sum-large": "Sum, 2^26",
    "sum-medium": "Sum, 2^21",
    "sum-columns": "Sum over axis 0, 8192²",
    "sum-short-rows": "Sum over axis 1, 2^23 x 8",
    "argmax": "Argmax, 2^26",
    "dot": "Sum of a b, 2^26",
    "count-gt": "How many a > b, 2^26",
    "compress": "Keep a > 0, half of 2^26",
    "jacobi": "Mean of 5 shifted views, f64, 4096²",
    "heat": "A step of diffusion on 7 shifted views, 512³",
    **JOBS,
    **{
        f"gemv-{way}-{name}": f"{product}, {shape}"
        for way, product in (("n", "A x"), ("t", "A' x"))
        for name, shape in (
            ("128", "128², reused"),
            ("1024", "1024²"),
            ("5376", "5376²"),
            ("reused", "5376², reused"),
            ("tall", "2^20 x 32"),
            ("wide", "32 x 2^20"),
        )
    },
    "gemv-n-odd": "A x, 5375²",
    "gemv-n-16384": "A x, 16384²",
    "gemv-bf16": "A' x, bf16, 4096²",
    **{f"batch-{n}": f"2^{power} products of {n}²" for n, power in ((3, 22), (4, 22), (16, 18), (64, 14), (128, 12))},
    "upload-pageable": "Upload 116 MB from malloc, host",
    "enqueue": "Queue four small operations in turn, against a bare cuLaunchKernel, host",
    "first-result": "From a live CUDA context to a first product, warm cache, host",
    "cold-compile": "First result of a new expression, empty cache, host",
}
LATENCIES = ("enqueue", "first-result", "cold-compile")


def best_peer(times: dict[str, float]) -> tuple[str, float]:
    """Its name, and how many times as fast kiln is."""
    peer = min((library for library in times if library != "kiln"), key=times.__getitem__)
    return peer, times[peer] / times["kiln"]


def figure(us: float) -> str:
    return f"{us:,.{2 if us < 100 else 1 if us < 1000 else 0}f}"


def headline(cases: results.Results, card: str) -> str:
    ratios = {case: best_peer(cases[case][0])[1] for case in WORK if case in cases}
    wins = sum(ratio > TIE for ratio in ratios.values())
    losses = [f"`{case}` {ratio:.2f}x" for case, ratio in ratios.items() if ratio < 1 / TIE]
    return (
        f"Against the best peer in each of {len(ratios)} cases on an {card}, kiln is faster in {wins}, within 2% in "
        f"{len(ratios) - wins - len(losses)}, and slower in {len(losses)}{': ' if losses else ''}{', '.join(losses)}.\n"
        f"The median is {statistics.median(ratios.values()):.2f}x, and the geometric mean "
        f"{statistics.geometric_mean(ratios.values()):.2f}x."
    )


def table(cases: results.Results) -> str:
    lines = [
        "| Case | Work | kiln, us | GB/s | Best peer | Its us | Ratio |",
        "| --- | --- | --: | --: | --- | --: | --: |",
    ]
    for case, work in WORK.items():
        times, moved = cases[case]
        peer, ratio = best_peer(times)
        rate = "" if case in LATENCIES else f"{moved / times['kiln'] / 1e3:,.0f}"
        cells = (case, work, figure(times["kiln"]), rate, PEERS.get(peer, peer), figure(times[peer]), f"{ratio:.2f}")
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def shapes(cases: results.Results) -> str:
    ratios = {case: best_peer(times)[1] for case, (times, _) in cases.items()}
    worst = min(ratios, key=ratios.__getitem__)
    return (
        f"On [{len(ratios)} more products](../bench/results/h100-shapes.csv) (odd, skinny, f64, 100 to 20,000 a side), "
        f"kiln's median is {statistics.median(ratios.values()):.2f}x cuBLAS.\n"
        f"The worst is {ratios[worst]:.2f}x, for `{worst}`."
    )


def filled(page: Path, parts: dict[str, str]) -> str:
    marked = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    return marked.sub(lambda found: f"{found[1]}{parts[found[2]]}\n{found[3]}", page.read_text())


def draw(cases: results.Results) -> None:
    import plots  # only this needs matplotlib

    folder = ROOT / "docs/images"
    leads = {case: best_peer(cases[case][0]) for case in WORK}
    plots.cases({case: (PEERS.get(peer, peer), ratio) for case, (peer, ratio) in leads.items()}, TIE, folder)
    plots.sizes(results.read(results.FOLDER / "h100-sizes.csv"), PEERS, folder)
    plots.gemv_error(list(csv.DictReader((results.FOLDER / "h100-gemv-error.csv").read_text().splitlines())), folder)


def named_cases(card: str, optional: Iterable[str] = ()) -> results.Results:
    cases = results.read(results.FOLDER / f"{card}.csv")
    if missing := WORK.keys() - cases.keys() - set(optional):
        raise SystemExit(f"bench/results/{card}.csv lacks {', '.join(sorted(missing))}; run make bench")
    return cases


def sweep_of(card: str) -> summary.Sweep:
    return summary.Sweep(results.read(results.FOLDER / f"{card}-sweep.csv"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is out of date")
    check = parser.parse_args().check
    cases, sweep = named_cases("h100"), sweep_of("h100")
    parts = {
        "headline": headline(cases, "H100"),
        "table": table(cases),
        "shapes": shapes(results.read(results.FOLDER / "h100-shapes.csv")),
        "sweep": sweep.headline("H100"),
        "kinds": sweep.by_kind(),
        "losses": sweep.losses(),
        "h200": f"{headline(named_cases('h200', optional=JOBS), 'H200')}\n\n{sweep_of('h200').headline('H200')}",
    }
    for page in (ROOT / "README.md", ROOT / "docs/performance.md"):
        if not check:
            page.write_text(filled(page, parts))
        elif filled(page, parts) != page.read_text():
            raise SystemExit(f"{page} is out of date; run bench/report.py")
    if not check:
        draw(cases)


if __name__ == "__main__":
    main()
