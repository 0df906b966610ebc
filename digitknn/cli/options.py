"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from digitknn._utils.constants import MethodName, Metric, Ties

MethodOption = Annotated[
    MethodName | None, Option(help="Compare edge directions, or plain pixels.")
]
MetricOption = Annotated[
    Metric | None,
    Option(metavar="NAME", help="euclidean, manhattan or cosine. It implies --method pixels."),
]
KOption = Annotated[int, Option("-k", min=1, help="How many neighbours vote.")]
TiesOption = Annotated[Ties, Option(help="A tie goes to the nearest member or the lowest label.")]
DeviceOption = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
BackendOption = Annotated[str, Option(help="auto, triton, int8 or torch.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON Lines.")]
PlotOption = Annotated[Path | None, Option(metavar="FILE.png", help="Also save a plot.")]
ReportOption = Annotated[
    Path | None, Option(metavar="FILE.html", help="Also save a page for going through the results.")
]
DatasetOption = Annotated[str, Option(help="mnist, fashion-mnist, kmnist or qmnist.")]
TrainOption = Annotated[
    Path | None,
    Option(help="Your own references: a table, an archive, IDX images, or a folder of LABEL/FILE."),
]
TestOption = Annotated[
    Path | None, Option(help="Your own test set, in any form that --train takes.")
]
ExamplesOption = Annotated[
    Path | None, Option(metavar="FOLDER", help="Also use the examples from `teach` or `draw`.")
]
ExamplesFolderOption = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Where taught digits are kept. By default, in your data folder."),
]
PatternOption = Annotated[
    str | None,
    Option(metavar="REGEX", help="What each number should match in full; else it is unsure."),
]
TrainSizeOption = Annotated[int | None, Option(min=1, help="Use only so many of the references.")]
