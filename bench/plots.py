"""The pictures in docs/images."""

from pathlib import Path

import results
from matplotlib.figure import Figure

WIN, TIE, LOSS = "#1f6fb2", "#8a8a8a", "#c8442b"


def cases(leads: dict[str, tuple[str, float]], tie: float, title: str, file: Path) -> None:
    """`leads` has each case's best peer, and how many times as fast kiln is."""
    ranked = sorted(leads.items(), key=lambda item: item[1][1])
    ratios = [ratio for _, (_, ratio) in ranked]
    figure = Figure(figsize=(8, 1 + 0.22 * len(ranked)), layout="constrained")
    axes = figure.subplots()
    colours = [WIN if ratio > tie else LOSS if ratio < 1 / tie else TIE for ratio in ratios]
    axes.barh([case for case, _ in ranked], [ratio - 1 for ratio in ratios], left=1, color=colours)
    for row, (_, (peer, ratio)) in enumerate(ranked):
        axes.text(max(ratio, 1) * 1.03, row, f"{ratio:.2f}x {peer}", va="center", fontsize=8, color=colours[row])
    axes.axvline(1, color="black", linewidth=0.8)
    least, most = 0.9 * min(1, *ratios), 1.25 * max(ratios) ** 1.2
    axes.set(xscale="log", xlim=(least, most), ylim=(-0.7, len(ranked) - 0.3))
    axes.set(title=title, xlabel="times as fast as the best peer (grey: within 2%)")
    ticks = [tick for tick in (1, 1.5, 2, 3, 5, 10, 20, 50) if tick < most]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.minorticks_off()
    axes.tick_params(axis="y", labelsize=8, length=0)
    figure.savefig(file, dpi=100)


def sizes(measured: results.Results, names: dict[str, str], folder: Path) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for place, (op, title) in enumerate((("mul", "a b, f32"), ("sum", "sum, f32"))):
        axes = figure.add_subplot(1, 2, place + 1)
        rows = sorted((int(case.split("-")[1]), *row) for case, row in measured.items() if case.startswith(op))
        for library, style in (("kiln", "o-"), ("cub", "s--"), ("torch", "^:")):
            rates = [moved / times[library] / 1e3 for _, times, moved in rows]
            axes.plot([n for n, _, _ in rows], rates, style, label=names.get(library, library), markersize=4)
        axes.set_xscale("log", base=2)
        axes.set(title=title, xlabel="elements", ylabel="GB/s", ylim=(0, 3400))
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
    figure.savefig(folder / "sizes.png", dpi=100)


def gemv_error(rows: list[dict[str, str]], folder: Path) -> None:
    """The rows are those that samples/small_gemv writes."""
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axes = figure.subplots()
    for column, label, colour in (("sequential", "a sequential f32 sum", TIE), ("kiln", "kiln_sgemv", WIN)):
        axes.plot([int(row["n"]) for row in rows], [float(row[column]) for row in rows], label=label, color=colour)
    axes.set(xlabel="n, for random n x n matrices", ylabel="RMS error / (u Σ|A x|)", ylim=(0, None), xlim=(0, 130))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(folder / "gemv-error.png", dpi=100)
