"""Any picture -> a page that is ready to be read: a ruled table, or free writing."""

from digitknn.preprocessing import NoDigitFound, Page, Picture
from digitknn.preprocessing.decode import decode
from digitknn.preprocessing.page import closer_if_needed, find_page
from digitknn.preprocessing.paper import to_grey
from digitknn.reading.cells import table_page


def find_writing(
    picture: Picture, single: bool = False, page: int | None = None, close_up: bool = True
) -> Page:
    """Without `close_up`, the result shows all of the picture however small the writing is."""
    decoded = decode(picture, page)
    grey = to_grey(decoded.values)
    if close_up and not single and (table := table_page(decoded, grey, picture, page)):
        return table
    found = find_page(decoded, grey, single)
    if close_up:
        found = closer_if_needed(found, picture, page)
    if found.found.level == 0 and found.with_surroundings is None:
        raise NoDigitFound
    return found
