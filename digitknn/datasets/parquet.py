"""Parquet files: a column of pictures, as on Hugging Face; a column of lists; or 784 columns."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from digitknn._utils.constants import PIXELS
from digitknn.datasets.columns import label_column, label_is_last, pixel_columns
from digitknn.datasets.streams import File, check_size, open_unpacked
from digitknn.errors import InputError

if TYPE_CHECKING:
    import pyarrow

PARQUET_MAGIC = b"PAR1"
ROWS_PER_BLOCK = 4000


def read_parquet(file: File, labelled: bool) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """Blocks of pixels, and their labels if those are wanted and there is a column of them."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError('a Parquet file needs pyarrow: pip install ".[parquet]"') from None
    try:
        with open_unpacked(file) as stream, pyarrow.parquet.ParquetFile(stream) as table:
            check_size(table.metadata.num_rows * PIXELS)
            schema = table.schema_arrow
            label = label_column(schema.names) if labelled else None
            columns = [n for n, kind in enumerate(schema.types) if _holds_images(kind)]
            if len(columns) > 1:
                names = " or ".join(repr(schema.names[n]) for n in columns)
                raise InputError(f"the images may be {names}: keep just one such column")
            columns = columns or pixel_columns(schema.names)
            if len(columns) > PIXELS:
                rows = (_pixels(block, columns) for block in table.iter_batches(ROWS_PER_BLOCK))
                label = columns.pop(-1 if label_is_last(rows) else 0)
            for block in table.iter_batches(ROWS_PER_BLOCK):
                yield _pixels(block, columns), None if label is None else np.asarray(block[label])
    except pyarrow.ArrowException as error:
        raise InputError("the Parquet file is damaged or cut short") from error


def _holds_images(kind: "pyarrow.DataType") -> bool:
    return str(kind).startswith(("struct<bytes", "binary", "large_binary")) or "list<" in str(kind)


def _pixels(block: "pyarrow.RecordBatch", columns: list[int]) -> np.ndarray:
    if len(columns) > 1:
        return np.stack([np.asarray(block[n]) for n in columns], axis=1)
    from digitknn.preprocessing.prepared import as_prepared

    cells = [c["bytes"] if isinstance(c, dict) else c for c in block[columns[0]].to_pylist()]
    if None in cells:
        raise InputError("a row has no image")
    if isinstance(cells[0], bytes):
        return np.stack([as_prepared(cell) for cell in cells])
    if len({len(cell) for cell in cells}) > 1:
        raise InputError("the rows hold images of different sizes")
    return np.array(cells)
