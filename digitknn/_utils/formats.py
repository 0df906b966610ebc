"""The file formats that digitknn reads, each named once."""

# Pillow's name for a format, and its suffixes.
PICTURE_FORMATS = {
    "PNG": (".png",),
    "JPEG": (".jpg", ".jpeg", ".jfif"),
    "HEIF": (".heic", ".heif"),
    "AVIF": (".avif",),
    "WEBP": (".webp",),
    "GIF": (".gif",),
    "BMP": (".bmp",),
    "TIFF": (".tif", ".tiff"),
    "PPM": (".pgm", ".ppm", ".pbm"),
}
PICTURE_SUFFIXES = tuple(suffix for each in PICTURE_FORMATS.values() for suffix in each)
TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, ".npy", "3-ubyte")


def has_suffix(name: str, suffixes: tuple[str, ...]) -> bool:
    """In any case, and gzipped or not."""
    return name.lower().removesuffix(".gz").endswith(suffixes)
