"""`digitknn bench`"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from digitknn._utils.constants import MethodName
from digitknn.cli import options, outputs, setup
from digitknn.cli.terminal import as_usage_error, say, show, show_json, show_table

if TYPE_CHECKING:
    from digitknn.benchmark.run import Benchmark


def bench(
    queries: Annotated[
        list[int] | None,
        Option(min=1, help="Queries in a search; may be repeated.", show_default="1, 100, 10000"),
    ] = None,
    references: Annotated[int, Option(min=1, help="References to search.")] = 60_000,
    threads: Annotated[int | None, Option(min=1, help="CPU threads for every library.")] = None,
    method: Annotated[MethodName, Option(help="Whose vectors to search.")] = "pixels",
    k: options.KOption = 20,
    device: options.DeviceOption = "auto",
    data: Annotated[str, Option(help="mnist, mirrored, patches (of photos) or noise.")] = "mnist",
    only: Annotated[
        list[str] | None, Option(help="Time only rows whose name holds this; may be repeated.")
    ] = None,
    plot: options.PlotOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Time the search: GPU against CPU, and against other libraries."""
    from digitknn.benchmark.run import QUERY_COUNTS, run_benchmark

    outputs.check_outputs(figure=plot)
    chosen = setup.choose_device(device)
    with as_usage_error():
        result = run_benchmark(
            queries or QUERY_COUNTS,
            references,
            k,
            threads,
            chosen,
            method,
            data,
            only,
            say,
        )
    if as_json:
        for timing in result.timings:
            show_json(result.setup | asdict(timing))
    else:
        _print(result)
    if plot:
        from digitknn.plots import timings

        title = f"Exact {k}-NN among {references:,} references ({data}, {method})"
        outputs.save_plot(timings, result.curves(), plot, title)


def _print(result: "Benchmark") -> None:
    from digitknn.benchmark.meters import format_seconds

    def time(seconds: float | None) -> str:
        return "-" if seconds is None else format_seconds(seconds)

    show(result.describe_setup())
    for count in sorted({timing.queries for timing in result.timings}):
        done = [t for t in result.timings if t.queries == count and t.seconds]
        fastest = min((t.seconds for t in done if t.seconds), default=1)
        rows = [
            {
                "": t.name,
                "device": t.device,
                "back end": t.backend or "-",
                "search": time(t.seconds),
                "× fastest": f"{(t.seconds or 0) / fastest:.1f}",
                "agree": f"{t.agreement:.2%}",
                "compile": time(t.compile_seconds),
                "build": time(t.build_seconds),
                "transfer": time(t.transfer_seconds),
                "memory": "-" if t.peak_bytes is None else f"{t.peak_bytes / 1e6:.0f} MB",
            }
            for t in done
        ]
        show(f"\n{count:,} {'query' if count == 1 else 'queries'}")
        if rows:
            show_table(list(rows[0]), (list(row.values()) for row in rows), left=3)
        for comparison, ratio in result.speed_ups(count).items():
            show(f"{comparison}: {ratio:.1f}×")
    for line in result.failures():
        show(line)
    if result.missing:
        show(f"\nNot installed: {', '.join(result.missing)}")
