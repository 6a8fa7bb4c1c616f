"""Markdown tables, the verdict on each target, and the plot."""

from math import floor, log2, nan
from pathlib import Path
from statistics import geometric_mean
from typing import Iterable

from pairing import Point

KIB, MIB = 1 << 10, 1 << 20

verdicts: list[list[str]] = []


def size_text(size: int) -> str:
    unit, name = next(u for u in ((MIB, "MiB"), (KIB, "KiB"), (1, "B")) if size % u[0] == 0)
    return f"{size // unit} {name}"


def number(value: float) -> str:
    """Three digits, or the whole part."""
    return f"{value:,.0f}" if value >= 99.5 else f"{value:#.3g}" if value >= 1 else f"{value:.3f}"


def table(title: str, heading: list[str], rows: Iterable[list[str]]) -> None:
    lines = [heading, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n## {title}\n")
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|", flush=True)


def points_table(title: str, points: dict[int, Point]) -> None:
    found = list(points.values())
    rows = [["libcoll, µs", *(number(point.seconds * 1e6) for point in found)]]
    for name in sorted({name for point in found for name in point.rivals}):
        rows.append([name, *(number(point.rivals[name].seconds * 1e6) if name in point.rivals
                             else "failed" for point in found)])
    if all(point.rivals for point in found):
        rows.append(["Fastest peer", *(f"{p.fastest.library.name} ({p.fastest.library.label})"
                                       .removesuffix(" (default)") for p in found)])
        rows.append(["**Its time over ours**", *(f"**{p.fastest.ratio:.2f}**" for p in found)])
    for others in zip(*(point.others for point in found)):
        rows.append([f"{others[0].library.label}, over ours", *(f"{o.ratio:.2f}" for o in others)])
    if found[0].ordinary:
        rows.append(["Ordinary buffers, over ours", *(f"{point.ordinary:.2f}" for point in found)])
    if found[0].share:
        rows.append(["Share of the limit", *(f"{point.share:.0%}" for point in found)])
    if found[0].flag:
        rows.append(["Flag exchange, µs", *(number((point.flag or 0) * 1e6) for point in found)])
    table(title, ["", *map(size_text, points)], rows)


def verdict(setting: str, target: str, measured: str, met: bool,
            against: Iterable[str] = ()) -> None:
    """`against` names the peers that ran: a verdict says nothing about the others."""
    verdicts.append([setting, target, measured, "met" if met else "**missed**",
                     ", ".join(sorted(against))])


def at_least(setting: str, what: str, value: float, least: float,
             against: Iterable[str] = ()) -> None:
    verdict(setting, f"{what} at least {least}", f"{value:.2f}", value >= least, against)


def judge(setting: str, points: dict[int, Point], sizes: list[int], mean: float = 0,
          lowest: float = 0) -> None:
    """If some of the sizes were not measured, the others are judged one by one."""
    found = {size: points[size] for size in sizes if size in points and points[size].rivals}
    if len(found) < len(sizes):
        for size, point in found.items() if lowest else []:
            at_least(setting, f"at {size_text(size)}", point.fastest.ratio, lowest, point.rivals)
        return
    ratios = [point.fastest.ratio for point in found.values()]
    against = set.intersection(*(set(point.rivals) for point in found.values()))
    if mean:
        at_least(setting, "geometric mean", geometric_mean(ratios), mean, against)
    if lowest:
        span = f"{size_text(sizes[0])} to {size_text(sizes[-1])}"
        at_least(setting, span if sizes[1:] else f"at {size_text(sizes[0])}", min(ratios), lowest,
                 against)


def plot(path: Path, panels: dict[str, dict[int, Point]]) -> None:
    import matplotlib  # type: ignore
    from matplotlib.figure import Figure  # type: ignore

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    figure = Figure(figsize=(10, 3.8), constrained_layout=True)
    names = sorted({name for each in panels.values() for p in each.values() for name in p.rivals})
    rivals = [r for each in panels.values() for p in each.values() for r in p.rivals.values()]
    # The scale may cut off a slow peer, but never one that wins.
    lowest = floor(log2(min([0.5, *(rival.ratio for rival in rivals)])))
    ticks = [2.0 ** power for power in range(lowest, 5)]
    above = {rival.library.name for rival in rivals if rival.ratio > ticks[-1]}
    for axes, (title, points) in zip(figure.subplots(1, len(panels), sharey=True, squeeze=False)[0],
                                     panels.items()):
        labels = [size_text(size) for size in points]
        axes.plot(labels, [1] * len(labels), color="black", linewidth=2.5, label="libcoll")
        for name in names:
            ratios = [p.rivals[name].ratio if name in p.rivals else nan for p in points.values()]
            off_scale = " (partly above the scale)" if name in above else ""
            axes.plot(labels, ratios, marker="o", markersize=4, label=name + off_scale)
        axes.set(title=title, yscale="log", ylim=(ticks[0], ticks[-1]))
        axes.set_yticks(ticks, [f"{tick:g}×" for tick in ticks])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("float32 allreduce: time over libcoll's (lower is faster)")
    figure.axes[-1].legend(*figure.axes[0].get_legend_handles_labels(), loc="center left",
                           bbox_to_anchor=(1, 0.5), frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, metadata={"Date": None})
