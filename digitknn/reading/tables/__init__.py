"""The geometry of a ruled table. It knows nothing of digits.

grey -> darkness -> long level and upright strokes -> rules -> grid -> `Table`
grey, `Table` -> the table seen square on, with its rules erased -> `Straightened`
"""

from digitknn.reading.tables.finding import find_table
from digitknn.reading.tables.grid import Table
from digitknn.reading.tables.straightening import Straightened, straighten

__all__ = ["Straightened", "Table", "find_table", "straighten"]
