"""Writes the figures in the README and docs/performance.md, and the plots, from bench/results."""

import argparse
import csv
import re
import statistics
from pathlib import Path

import results
import summary
from descriptions import GROUPS

ROOT = Path(__file__).parent.parent
TIE = 1.02
PEERS = {
    "cub": "CUB",
    "cublas": "cuBLAS",
    "curand": "cuRAND",
    "torch": "PyTorch",
    "compile": "torch.compile",
    "cupy": "CuPy",
}
LATENCIES = ("enqueue", "first-result", "cold-compile", "decode-cold")


def best_peer(times: dict[str, float]) -> tuple[str, float]:
    """Its name, and how many times as fast kiln is."""
    peer = min((library for library in times if library != "kiln"), key=times.__getitem__)
    return peer, times[peer] / times["kiln"]


def figure(us: float) -> str:
    return f"{us:,.{2 if us < 100 else 1 if us < 1000 else 0}f}"


def read_group(group: str, card: str) -> results.Results:
    cases, (_, works, _) = results.read(results.FOLDER / f"{card}.csv"), GROUPS[group]
    if missing := works.keys() - cases.keys():
        raise SystemExit(f"bench/results/{card}.csv lacks {', '.join(sorted(missing))}; run make bench")
    return {case: cases[case] for case in works}


def calls_on(card: str) -> results.Results:
    groups = [group for group, (_, _, cards) in GROUPS.items() if card in cards and group not in ("jobs", "decoding")]
    return {case: measured for group in groups for case, measured in read_group(group, card).items()}


def headline(cases: results.Results, what: str) -> str:
    ratios = {case: best_peer(times)[1] for case, (times, _) in cases.items()}
    wins = sum(ratio > TIE for ratio in ratios.values())
    losses = [f"`{case}` {ratio:.{2 if ratio < 0.975 else 3}f}x" for case, ratio in ratios.items() if ratio < 1 / TIE]
    return (
        f"On {len(ratios)} {what}, kiln's median is {statistics.median(ratios.values()):.2f}x the best peer of each.\n"
        f"It is faster in {wins}, within 2% in {len(ratios) - wins - len(losses)}, and slower in "
        f"{len(losses)}{': ' if losses else ''}{', '.join(losses)}."
    )


def decoding() -> str:
    cases = read_group("decoding", "h100")
    (large, _), (small, _), (cold, _) = cases.values()
    return (
        f"A language model in plain calls makes a token in {large['kiln']:,.0f} us with 1B weights, and in "
        f"{small['kiln']:,.0f} us with 135M:\n{best_peer(large)[1]:.2f}x and {best_peer(small)[1]:.2f}x "
        f"`torch.compile`. With nothing compiled yet, the first takes {cold['kiln'] / 1e6:.1f} s, against "
        f"{cold['compile'] / 1e6:.0f} s."
    )


def table(group: str) -> str:
    title, works, (card, *_) = GROUPS[group]
    cases = read_group(group, card)
    lines = [
        f"### {title}, on an {card.upper()}\n\n![kiln against the best peer in each case](images/{group}.png)\n",
        "| Case | Work | kiln, us | GB/s | Best peer | Its us | Ratio |",
        "| --- | --- | --: | --: | --- | --: | --: |",
    ]
    for case, work in works.items():
        times, moved = cases[case]
        peer, ratio = best_peer(times)
        rate = "" if case in LATENCIES else f"{moved / times['kiln'] / 1e3:,.0f}"
        cells = (case, work, figure(times["kiln"]), rate, PEERS.get(peer, peer), figure(times[peer]), f"{ratio:.2f}")
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def shapes(file: str, what: str) -> str:
    ratios = {case: best_peer(times)[1] for case, (times, _) in results.read(results.FOLDER / file).items()}
    worst = min(ratios, key=ratios.__getitem__)
    return (
        f"On [{len(ratios)} {what}](../bench/results/{file}), kiln's median is "
        f"{statistics.median(ratios.values()):.2f}x cuBLAS.\nThe worst is {ratios[worst]:.2f}x, for `{worst}`."
    )


def filled(page: Path, parts: dict[str, str]) -> str:
    marked = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    return marked.sub(lambda found: f"{found[1]}{parts[found[2]]}\n{found[3]}", page.read_text())


def draw() -> None:
    import plots  # only this needs matplotlib

    folder = ROOT / "docs/images"
    for group, (title, _, (card, *_)) in GROUPS.items():
        leads = {case: best_peer(times) for case, (times, _) in read_group(group, card).items()}
        named = {case: (PEERS.get(peer, peer), ratio) for case, (peer, ratio) in leads.items()}
        plots.cases(named, TIE, f"{title}, on an {card.upper()}", folder / f"{group}.png")
    plots.sizes(results.read(results.FOLDER / "h100-sizes.csv"), PEERS, folder)
    plots.gemv_error(list(csv.DictReader((results.FOLDER / "h100-gemv-error.csv").read_text().splitlines())), folder)


def sweep_of(card: str) -> summary.Sweep:
    return summary.Sweep(results.read(results.FOLDER / f"{card}-sweep.csv"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is out of date")
    check = parser.parse_args().check
    sweep = sweep_of("h100")
    parts = {
        "jobs": headline(read_group("jobs", "h100"), "whole jobs on an H100"),
        "decoding": decoding(),
        "calls": headline(calls_on("h100"), "single calls on an H100"),
        "tables": "\n\n".join(map(table, GROUPS)),
        "shapes": shapes("h100-shapes.csv", "more matrix-vector products on an H100"),
        "matmuls": shapes("h100-matmul-shapes.csv", "random matrix products on an H100"),
        "sweep": sweep.headline("H100"),
        "kinds": sweep.by_kind(),
        "losses": sweep.losses(),
        "h200": headline(calls_on("h200"), "cases on an H200"),
        "h200_sweep": sweep_of("h200").headline("H200"),
    }
    for page in (ROOT / "README.md", ROOT / "docs/performance.md"):
        if not check:
            page.write_text(filled(page, parts))
        elif filled(page, parts) != page.read_text():
            raise SystemExit(f"{page} is out of date; run bench/report.py")
    if not check:
        draw()


if __name__ == "__main__":
    main()
