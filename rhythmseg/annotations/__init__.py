"""Annotation files: `read` takes any format, and `FORMATS` has those that can be written."""

from rhythmseg.annotations.annotation import Annotation, BadCollection, stem_of, without_suffix
from rhythmseg.annotations.reading import ALL_TIERS, SUFFIXES, read
from rhythmseg.annotations.writing import FORMATS, Format, format_named, format_of, write_many
from rhythmseg.files import NotAnnotations

__all__ = [
    "ALL_TIERS",
    "FORMATS",
    "SUFFIXES",
    "Annotation",
    "BadCollection",
    "Format",
    "NotAnnotations",
    "format_named",
    "format_of",
    "read",
    "stem_of",
    "without_suffix",
    "write_many",
]
