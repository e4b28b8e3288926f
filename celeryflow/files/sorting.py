"""Sorting files of any size by typed keys."""

from collections.abc import Iterable, Sequence
from contextlib import closing

import pyarrow.compute as pc

from celeryflow.files import storage
from celeryflow.files.arrays import get_bytes
from celeryflow.files.assembly import Segment
from celeryflow.files.external_sort import ExternalSorter, extract_keys_and_lines, find_key_columns
from celeryflow.files.merging import CombinedOutput
from celeryflow.files.reader import Progress
from celeryflow.files.references import Readable
from celeryflow.files.spool import Spool
from celeryflow.files.template import Template, TemplateLike
from celeryflow.files.totals import Summary


def sort(
    source: Readable | Iterable[Readable],
    url: storage.Url,
    template: TemplateLike,
    *,
    by: Sequence[str] | str,
    descending: bool = False,
    check: bool = True,
    progress: Progress | None = None,
) -> Summary:
    """Write the rows of one file or several in the order of the columns `by`, and return the totals.

    Keys compare by value, and text by code point. Null keys come last. Equal keys are ordered by the whole line.
    """
    template = Template.load(template)
    keys = find_key_columns(template, by)
    output = CombinedOutput(template, None, None)
    line_break = template.create_protocol().line_break
    with closing(ExternalSorter(descending=descending)) as sorter, closing(Spool()) as spool:
        for reader in output.open_inputs(source, check=check, progress=progress):
            for block, groups in reader.decode_blocks():
                sorter.add_columns(extract_keys_and_lines(reader, keys, block, groups))
        for batch in sorter.iterate_sorted():
            spool.append(get_bytes(pc.binary_join_element_wise(batch.columns[-1], line_break, b"")))
        return output.publish(url, lambda: [Segment.from_spool(spool)])
