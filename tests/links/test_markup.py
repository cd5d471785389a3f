"""The tokeniser's one pattern must mean the same to its two engines."""

import random

import pcre2

from tests.links.pages import links
from warcloop.links import markup
from warcloop.links.markup import Tokenizer


def columns(stretches):
    return [
        list(dict.fromkeys(token for tokens in stretches for token in tokens[n])) for n in range(5)
    ]


def test_a_large_document_gives_the_tokens_of_a_small_one(monkeypatch):
    parts = [bytes([byte]) for byte in b"<>\"'= \n\r\f\0\xff\xc3\x85/!-#&$x"]
    parts += (
        b'<a ,<A ,<img ,<p ,<video ,</p>,href=,src=,SRC = , style=",url(, class="c",<script>,'
        b"</script>,<style>,</STYLE>,<title/>,<textarea>,<!--,-->,<!--[if ,<?xml-stylesheet ,"
        b'<a href="@">,<img src=@>,<link href=@>,<style>@</style>,<!--[if IE]>@-->'
    ).split(b",")
    rng, tokenizer = random.Random(1), Tokenizer(["href", "src"], ["style"])
    documents = [
        b"".join(part.replace(b"@", b"u%d" % n) for n, part in enumerate(rng.choices(parts, k=30)))
        for _ in range(1500)
    ]
    small = [columns(list(tokenizer.scan(data))) for data in documents]
    monkeypatch.setattr(markup, "_SMALL", 0)
    monkeypatch.setattr(markup, "_STRETCH", 3)
    assert [columns(list(tokenizer.scan(data))) for data in documents] == small
    assert all(sum(bool(found[n]) for found in small) > 100 for n in range(5))


def test_a_page_that_pcre2_gives_up_on_keeps_its_links(monkeypatch):
    class GivingUp:
        def sub(self, *arguments):
            tried.append(arguments)
            raise pcre2.LibraryError(-47)  # Its match limit.

    tried = []
    monkeypatch.setattr(Tokenizer, "_machine_code", property(lambda self: GivingUp()))
    assert links("<a href=a><img src=b>") == {"L a", "E b"}
    assert tried


def test_a_nul_reads_as_the_replacement_character():
    assert links('<a href="a\0b"><video src=c\0d>') == {"L a%EF%BF%BDb", "E c%EF%BF%BDd"}
