"""Options of the commands that read or write annotation files."""

from argparse import ArgumentParser

FORMATS = "csv (the default), tsv, audacity, raven, sonic-visualiser, svl, textgrid, elan, label-studio, jams or lab"


def add_reading_options(parser: ArgumentParser) -> None:
    parser.add_argument("--tier", help="which tier or annotator to read, or `all`")
    parser.add_argument("--encoding", help="of text files, such as cp949 or gbk (default: detect it)")
