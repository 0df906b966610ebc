"""`digitknn draw`"""

import webbrowser
from typing import Annotated

from typer import Option

from digitknn.cli import options, setup
from digitknn.cli.terminal import progress, say


def draw(
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8028,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    examples: options.ExamplesFolderOption = None,
    device: options.DeviceOption = "auto",
) -> None:
    """Draw digits in the browser, see their neighbours vote, and teach your own hand."""
    from digitknn.datasets.taught import default_folder
    from digitknn.web.server import listen, serve
    from digitknn.web.service import Service

    with listen(port) as listener:
        chosen = setup.choose_device(device)
        with progress("Preparing"):
            service = Service(examples or default_folder(), chosen)

        def announce(url: str) -> None:
            say(f"Draw at {url} (Ctrl-C stops)")
            if browser:
                webbrowser.open(url)

        serve(service, listener, announce)
