"""What the fetcher has just written, in the form that spares its readers parsing it again."""

from msgspec import Struct

from warcloop.warc.metadata import FetchMetadata
from warcloop.warc.record import Record


class Written(Struct, gc=False):
    """The records of one visit, or one record that stands alone, such as a DNS record."""

    record: Record  # Of a visit: its capture, or else its metadata.
    types: list[str]  # Of them all, and of the warcinfo before them if they open a file.
    metadata: FetchMetadata | None = None  # Only a visit has it.
    request: bytes = b""
