"""What a sweep's results come to, as Markdown."""

import statistics
from dataclasses import dataclass

import results

LIMIT = "limit for seed "
BEHIND = 1 / 1.05


@dataclass
class Timed:
    name: str
    ratio: float  # how many times as fast as PyTorch
    share: float  # of the memory's rate

    @property
    def kind(self) -> str:
        return self.name.split()[0]

    @property
    def under_half(self) -> bool:
        """A gather's bytes cannot come at the memory's rate, so those do not count."""
        return self.share < 0.5 and self.kind != "take"


class Sweep:
    def __init__(self, measured: results.Results) -> None:
        (name, (times, moved)), *rest = measured.items()
        self.seed, self.limit = name.removeprefix(LIMIT), moved / min(times.values())
        self.calls = [
            Timed(case, us["torch"] / us["kiln"], size / us["kiln"] / self.limit) for case, (us, size) in rest
        ]

    def headline(self, card: str) -> str:
        ratios = [call.ratio for call in self.calls]
        return (
            f"On {len(ratios)} random calls on an {card}, kiln's median is {statistics.median(ratios):.2f}x eager "
            f"PyTorch, at {statistics.median(call.share for call in self.calls):.2f} of the memory's rate.\n"
            f"It is more than 5% behind on {sum(ratio < BEHIND for ratio in ratios)}, and at worst {min(ratios):.2f}x. "
            f"Leaving out `take`, {sum(call.under_half for call in self.calls)} run under half of that rate."
        )

    def by_kind(self) -> str:
        lines = [
            f"Seed {self.seed}; the memory's rate was {self.limit / 1e3:,.0f} GB/s.\n",
            "| Kind | Calls | Median x PyTorch | Worst | Median share of the rate | Worst |",
            "| --- | --: | --: | --: | --: | --: |",
        ]
        for kind in sorted({call.kind for call in self.calls}):
            calls = [call for call in self.calls if call.kind == kind]
            columns = ([call.ratio for call in calls], [call.share for call in calls])
            cells = [f"{pick(column):.2f}" for column in columns for pick in (statistics.median, min)]
            lines.append(f"| {kind} | {len(calls)} | {' | '.join(cells)} |")
        return "\n".join(lines)

    def losses(self) -> str:
        lines = ["| Behind PyTorch, or under half of the rate | x PyTorch | Share |", "| --- | --: | --: |"]
        for call in sorted(self.calls, key=lambda call: call.ratio):
            if call.ratio < BEHIND or call.under_half:
                lines.append(f"| {call.name} | {call.ratio:.2f} | {call.share:.2f} |")
        return "\n".join(lines)
