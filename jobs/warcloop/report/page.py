"""The HTML report. Its lists are the highlights, so its size does not follow the crawl's."""

import base64
import hashlib
from collections.abc import Iterable
from functools import cache
from importlib import resources
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from warcloop import storage, urls
from warcloop.crawldb import highlights
from warcloop.crawldb.highlights import OTHERS_KEPT, SERVERS_KEPT, ServerBrief, Top
from warcloop.crawldb.schema import LINKED_FROM_KEPT, UrlRow
from warcloop.crawldb.seeds import TROUBLES
from warcloop.crawldb.views import Row
from warcloop.folder.snapshot import Snapshot
from warcloop.report import changes, charts, families, gaps, handover, seeds, status, words
from warcloop.settings import load
from warcloop.version import VERSION

LONGEST_TEXT = 200
SEEDS_KEPT = 1000


class Finding(NamedTuple):
    """A row of one of the lists."""

    subject: str
    note: str
    number: int
    pages: tuple[str, ...] = ()
    has_more: bool = False


class Listing(NamedTuple):
    id: str
    title: str
    about: str
    heads: tuple[str, ...]  # For the fields of an entry.
    entries: list[Finding]
    total: int
    table: str  # The export that holds them all.


def render(snapshot: Snapshot, most_compared: int | None = None) -> bytes:
    """With `most_compared`, it reads about so many bytes of pages to tell what has changed."""
    made, total = snapshot.analysis, snapshot.analysis.totals.servers
    kept = {"busiest": SERVERS_KEPT} | dict.fromkeys(
        ("failing", "held_back", "outside"), OTHERS_KEPT
    )
    _, tops = highlights.top_servers(snapshot.db, kept)
    outside, busiest = tops.pop("outside"), tops["busiest"]
    script = _asset("report.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    text = _template().render(
        # The templates' own files, and so trusted.
        style=Markup(_asset("report.css")),
        script=Markup(script),
        script_hash=Markup(digest),
        version=VERSION,
        name=storage.name(snapshot.folder),
        collection=load.build(snapshot.manifest.settings).collection,
        seeds=seeds.brief(snapshot, SEEDS_KEPT, with_costs=True),
        troubles=TROUBLES,
        changes=changes.brief(snapshot, OTHERS_KEPT, most_compared),
        handover=handover.check(snapshot),
        kind=snapshot.manifest.kind,
        as_of=words.moment(made.as_of) if made.as_of else None,
        figures=_figures(snapshot, busiest.total),
        gaps=gaps.describe(snapshot, "DIR"),
        traps=families.traps(snapshot),
        failed=snapshot.gaps().failed,
        rounds=charts.rounds(snapshot.manifest.rounds),
        round_count=len(snapshot.manifest.rounds),
        stacked=[s for s in charts.STACKED if any(r.urls.get(s) for r in snapshot.manifest.rounds)],
        charts={
            "URL states": charts.states(snapshot.counts),
            "HTTP statuses": charts.statuses(total.status),
            "Media types": charts.ranked(total.media_types, "queued"),
            "Failed tries": charts.ranked(total.failures, "failed"),
        },
        servers=_servers(tops.values()),
        server_count=busiest.total,
        listings=_listings(snapshot, outside),
    )
    return text.encode()


def _figures(snapshot: Snapshot, servers: int) -> list[tuple[str, str]]:
    counts = snapshot.counts
    return [
        (f"{counts.get('fetched', 0):,}", "URLs fetched"),
        (f"{counts.get('queued', 0):,}", "queued"),
        (f"{counts.get('failed', 0):,}", "failed"),
        (f"{servers:,}", "servers"),
        (words.size(snapshot.analysis.totals.servers.counts.get("bytes", 0)), "of responses"),
        (f"{sum(snapshot.analysis.totals.records.values()):,}", "records"),
    ]


def _servers(tops: Iterable[Top[ServerBrief]]) -> list[Row]:
    """The busiest, and those in trouble however small they are."""
    briefs = {brief.origin: brief for top in tops for brief in top.items}
    servers = list(map(status.server_row, briefs.values()))
    for server in servers:
        server["statuses"] = words.statuses(server["status"])
        notes = (words.tally(server["failures"]), server["waiting"])
        server["trouble"] = "; ".join(filter(None, notes))
    return servers


def _listings(snapshot: Snapshot, others: Top[ServerBrief]) -> list[Listing]:
    summary, db = snapshot.summary(OTHERS_KEPT), snapshot.db
    damage = [Finding(f["file"], f["problem"], f["offset"]) for f in summary["damaged"]]
    damage += [
        Finding(f["file"], f"the record lacks its segment {f['missing']}", f["offset"])
        for f in summary["incomplete"]
    ]
    outside = [
        Finding(
            urls.server_key(brief.origin), words.tally(status.states(brief.urls)), brief.inlinks
        )
        for brief in others.items
    ]
    return [
        _url_listing(
            "broken",
            "Broken links",
            "Linked to, but failed or answered with an error.",
            ("URL", "Answer", "Links", "Linked from"),
            highlights.top_urls(db, "is_error and inlinks > 0"),
        ),
        _url_listing(
            "embeds",
            "Missing embeds",
            "Images, styles and scripts that a page needs and the archive lacks.",
            ("URL", "Why", "Links", "Needed by"),
            highlights.top_urls(db, "missing_embed"),
        ),
        _url_listing(
            "robots",
            "Robots denials",
            "In scope, but kept out by robots.txt.",
            ("URL", "Rule", "Links", "Linked from"),
            highlights.top_urls(db, "state = 'disallowed'"),
        ),
        Listing(
            "damage",
            "Damaged input",
            "Places where an archive could not be read as it should.",
            ("File", "Problem", "Offset"),
            damage[:OTHERS_KEPT],
            db.rows("damage") + snapshot.analysis.incomplete,
            "summary",
        ),
        Listing(
            "outside",
            "Outside the scope",
            "The most linked hosts that the crawl does not cover.",
            ("Server", "URLs", "Links"),
            outside,
            others.total,
            "urls",
        ),
    ]


def _url_listing(
    id: str, title: str, about: str, heads: tuple[str, ...], top: Top[UrlRow]
) -> Listing:
    entries = []
    for row in top.items:
        note = "not fetched yet" if row.state == "queued" else row.reason
        pages = tuple(row.vias())
        has_more = row.inlinks > len(pages) == LINKED_FROM_KEPT
        entries.append(Finding(row.url, note, row.inlinks, pages, has_more))
    return Listing(id, title, about, heads, entries, top.total, "urls")


def _as_text(value: object) -> object:
    """Every value passes here before it is escaped."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    text = words.plain(value[: LONGEST_TEXT + 1])
    return text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "\u2026"


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # It is rendered once.
        # Asking for the context keeps Jinja from applying it to the template's own text.
        finalize=jinja2.pass_eval_context(lambda _, value: _as_text(value)),
    )
    environment.filters |= {"number": "{:,}".format, "size": words.size, "tally": words.tally}
    environment.filters |= {"counted": words.counted, "moment": words.moment}
    return environment.from_string(_asset("report.html"))


def _asset(name: str) -> str:
    return resources.files("warcloop.report").joinpath("templates", name).read_text("utf-8")
