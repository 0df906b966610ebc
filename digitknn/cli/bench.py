"""`digitknn bench`"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from digitknn.cli import common
from digitknn.cli.common import Method

if TYPE_CHECKING:
    from digitknn.benchmark.run import Benchmark


def bench(
    queries: Annotated[
        list[int] | None,
        Option(min=1, help="Queries in a search; may be repeated.", show_default="1, 100, 10000"),
    ] = None,
    references: Annotated[int, Option(min=1, help="References to search.")] = 60_000,
    threads: Annotated[int | None, Option(min=1, help="CPU threads for every library.")] = None,
    method: common.MethodOption = Method.pixels,
    k: common.KOption = 20,
    device: common.DeviceOption = "auto",
    data: Annotated[str, Option(help="mnist, mirrored, patches (of photos) or noise.")] = "mnist",
    only: Annotated[
        list[str] | None, Option(help="Time only rows whose name holds this; may be repeated.")
    ] = None,
    plot: common.PlotOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Time the search: GPU against CPU, and against other libraries."""
    from digitknn.benchmark.run import QUERY_COUNTS, run_benchmark

    common.check_output(plot, figure=True)
    chosen = common.choose_device(device)
    with common.as_usage_error():
        result = run_benchmark(
            queries or QUERY_COUNTS,
            references,
            k,
            threads,
            chosen,
            method.value,
            data,
            only,
            common.say,
        )
    if as_json:
        for timing in result.timings:
            common.print_json(result.setup | asdict(timing))
    else:
        _print(result)
    if plot:
        from digitknn.plots import timings

        title = f"Exact {k}-NN among {references:,} references ({data}, {method})"
        common.save_plot(timings, result.curves(), plot, title)


def _print(result: "Benchmark") -> None:
    def time(seconds: float | None) -> str:
        if seconds is None:
            return "-"
        return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"

    def megabytes(count: int | None) -> str:
        return "-" if count is None else f"{count / 1e6:.0f} MB"

    print(", ".join(f"{name}: {value}" for name, value in result.setup.items()))
    for count in sorted({timing.queries for timing in result.timings}):
        done = [t for t in result.timings if t.queries == count and t.seconds]
        fastest = min((t.seconds for t in done if t.seconds), default=1)
        print(f"\n{count:,} {'query' if count == 1 else 'queries'}")
        common.print_table(
            [
                "",
                "device",
                "back end",
                "search",
                "× fastest",
                "agree",
                "compile",
                "build",
                "transfer",
                "memory",
            ],
            (
                [
                    *(t.name, t.device, t.backend or "-", time(t.seconds)),
                    *(f"{(t.seconds or 0) / fastest:.1f}", f"{t.agreement:.2%}"),
                    *map(time, (t.compile_seconds, t.build_seconds, t.transfer_seconds)),
                    megabytes(t.peak_bytes),
                ]
                for t in done
            ),
            left=3,
        )
        for comparison, ratio in result.speed_ups(count).items():
            print(f"{comparison}: {ratio:.1f}×")
    for line in dict.fromkeys(
        f"{t.name} on {t.device} failed: {t.error}" for t in result.timings if t.error
    ):
        print(line)
    if result.missing:
        print(f"\nNot installed: {', '.join(result.missing)}")
