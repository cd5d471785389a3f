"""The spelling of digests and record ids, and what the default level compresses."""

import base64
import gzip
import random
import uuid

import pytest

from warcloop.warc import writer


def test_a_digest_is_spelt_in_base32():
    rng = random.Random(1)
    for digest in (bytes(20), b"\xff" * 20, *(rng.randbytes(20) for _ in range(2000))):
        assert writer.label(digest) == "sha1:" + base64.b32encode(digest).decode()


def test_record_ids_are_distinct_uuids():
    made = {writer.new_record_id() for _ in range(500)}
    read = [uuid.UUID(text.strip("<>")) for text in made]
    assert {f"<{each.urn}>" for each in read} == made
    assert (len(made), {each.version for each in read}) == (500, {4})


@pytest.mark.parametrize(
    ("zeros", "least", "most"), [(0, 1, 1.01), (40, 0.9, 0.98), (1000, 0.2, 0.5)]
)
def test_the_default_level_stores_only_what_would_not_shrink(zeros, least, most):
    data = bytes(random.Random(1).choices([*range(256), *bytes(zeros)], k=50_000))
    packed = writer.compressor(writer.DEFAULT_LEVEL)(data)
    assert gzip.decompress(packed) == data
    assert least < len(packed) / len(data) < most


def test_a_record_of_any_size_comes_back_from_the_default_level():
    rng, compress = random.Random(2), writer.compressor(writer.DEFAULT_LEVEL)
    for size in (0, *range(writer.PACKED_FROM - 2, writer.PACKED_FROM + 25), 65_535, 200_000):
        for data in (rng.randbytes(size), bytes(size), rng.randbytes(size // 2).hex().encode()):
            assert gzip.decompress(compress(data)) == data
