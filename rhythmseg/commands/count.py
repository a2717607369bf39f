"""Count each label by file, performer or piece, as a table or as plots. Checked and unchecked counts stay apart."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rhythmseg.commands import label_files


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="a folder of labels or predictions, or one table of them")
    meaning = "what to group by (default: file; for plots, performer if every recording has one)"
    parser.add_argument("--by", choices=["file", "performer", "piece"], help=meaning)
    parser.add_argument("--labels", help="a preset, list or mapping, as for data.labels (default: all)")
    meaning = "the folder with the audio and recordings.csv, if they are not beside the labels"
    parser.add_argument("--audio", type=Path, metavar="DIR", help=meaning)
    label_files.add_reading_options(parser)
    meaning = "a .csv file for the table, or an .html file for plots (default: print the table)"
    parser.add_argument("--output", default="-", metavar="FILE", help=meaning)
    parser.add_argument("--overwrite", action="store_true", help="replace earlier counts")


def run(args: Namespace) -> None:
    from rhythmseg.config import parse_value
    from rhythmseg.corpus import own_tables
    from rhythmseg.evaluation import counts, counts_sources
    from rhythmseg.progress import warn
    from rhythmseg.report import counts_page

    output = None if args.output == "-" else Path(args.output)
    page = output if output and output.suffix.lower() in (".html", ".htm") else None
    if page:
        counts_page.refuse_to_replace(page, args.overwrite)
    elif output:
        own_tables.refuse_to_replace(output, args.overwrite)

    choice = args.labels and parse_value(args.labels)
    sources, labels = counts_sources.read_sources(args.folder, args.audio, choice, args.tier, args.encoding)
    have_performers = all(source.recording.performer for source in sources)
    by = args.by or ("performer" if page and have_performers else "file")
    counts_sources.check_groups(sources, by)
    occurrences = counts.find_occurrences(sources, labels)
    rows = counts.rows_by(by, occurrences)
    cautions = counts_sources.cautions(rows)

    if page:
        counts_page.write(page, args.folder.resolve().name, by, occurrences, rows, cautions)
    elif output:
        own_tables.write(output, counts.as_csv(by, rows))
    else:
        sys.stdout.write(counts.as_csv(by, rows))
        sys.stdout.flush()  # The cautions follow the table, where they stay in view.
    for sentence in cautions:
        warn(sentence)
