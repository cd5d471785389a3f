"""The index of the archive, as SQL over the `attempts` table."""

from itertools import count

from warcloop.crawldb.engine import no_rows
from warcloop.crawldb.history import Attempt
from warcloop.crawldb.store import CrawlDb

# The ways in which a revisit can name its original, the surest first: the original's key, and the
# revisit's. Some crawlers give a 304 the digest of its own, empty, payload.
_DIGEST = "case when revisit.profile != 'server-not-modified' then revisit.digest end"
_SECOND = "coalesce(revisit.refers_to_url, revisit.url) || ' ' || floor(revisit.refers_to_date)"
_MATCHES = (
    ("record_id", "revisit.refers_to"),
    ("url || ' ' || floor(date) || ' ' || digest", f"{_SECOND} || ' ' || {_DIGEST}"),
    ("url || ' ' || floor(date)", _SECOND),
    ("url || ' ' || digest", f"coalesce(revisit.refers_to_url, revisit.url) || ' ' || {_DIGEST}"),
    ("digest", _DIGEST),
)
_ORIGINAL = (
    "url, target, generation, date, status, media_type, size, head_size, digest, truncated, title,"
    ' archive, warc, "offset", length, chunked, record_id, location'
)
_IS_ANSWER = "type != 'metadata' and origin != '' and method = '' and outcome = 'fetched'"
IS_CONTENT = "role is distinct from 'prerequisite' and url != origin || '/robots.txt'"
_FEW = 20_000  # Revisits whose keys fit in memory, and so can narrow the search.
_serial = count()


def revisits(db: CrawlDb, where: str = "true", name: str = "revisits") -> str:
    """A relation with the structs `revisit` and `original`, which is null where none is found.

    It is good until the next call with the same `name`.
    """
    # In steps, and by row numbers: a grouping of whole rows cannot spill to disk.
    engine, attempts = db.engine, db.table("attempts")
    r, o, found = f"{name}_r", f"{name}_o", f"{name}_found"
    left = engine.create(r, f"from {attempts} where type = 'revisit' and {where}")
    named = [f"{theirs} in (select {ours} from {r} revisit)" for theirs, ours in _MATCHES]
    wanted = " or ".join([*named, f"url in (select url from {r})"]) if left < _FEW else "true"
    engine.create(
        o,
        f"""select row_number() over (order by date, warc, "offset") as id, {_ORIGINAL},
            outcome, method
        from {attempts} where type in ('response', 'resource') and ({wanted})""",
    )
    engine.create(found, "select 0::bigint as revisit_id, 0::bigint as id limit 0")
    unmatched = f"""(select rowid as revisit_id, * from {r}
        where rowid not in (select revisit_id from {found})) revisit"""
    steps = [
        f"""select revisit_id, m.id from {unmatched}
        join (select {theirs} as key, min(id) as id from {o} group by all) m on m.key = {ours}"""
        for theirs, ours in _MATCHES
    ]
    steps.append(f"""select revisit_id, m.id from {unmatched}
        asof join (select url, date, max(id) as id from {o}
            where outcome = 'fetched' and method = '' group by all) m
            on m.url = revisit.url and m.date <= revisit.date
        where {_DIGEST} is null""")
    for step in steps:
        if left:
            left -= engine.run(f"insert into {found} {step}")[0][0]
    return f"""(
        select revisit, case when o.id is not null then o end as original
        from {r} revisit left join {found} f on f.revisit_id = revisit.rowid
        left join {o} o on o.id = f.id)"""


def count_lost_originals(db: CrawlDb) -> int:
    """Nearly every revisit has an id or a digest that is held, and needs no closer look."""
    attempts = db.table("attempts")
    db.engine.create(
        "doubtful",
        f"""with o as not materialized (from {attempts} where type in ('response', 'resource'))
        select url from (select url, refers_to, {_DIGEST} as digest
            from {attempts} revisit where type = 'revisit') r
        anti join o by_id on by_id.record_id = r.refers_to
        anti join o by_digest on by_digest.digest = r.digest""",
    )
    if not db.engine.run("from doubtful limit 1"):
        return 0
    found = revisits(db, "url in (from doubtful)")
    return int(db.engine.run(f"select count(*) from {found} where original is null")[0][0])


def index(db: CrawlDb, where: str = "true") -> str:
    """Every attempt with a record to index. A revisit shows what its `original` holds.

    `record_status` is that of the record's own HTTP head.
    """
    attempts = db.table("attempts")
    whole = f"""select *, status as record_status from {attempts}
        where (type in ('response', 'resource') or (type = 'metadata' and length is not null))
            and {where}"""
    if not db.engine.run(f"select 1 from {attempts} where type = 'revisit' limit 1"):
        none = f"(select o from (select {_ORIGINAL} from {no_rows(Attempt)}) o)"
        return f"(select *, {none} as original from ({whole}))"
    return f"""({whole} union all by name
        select * replace (
            if(coalesce(status, 304) = 304, coalesce(original.status, status), status) as status,
            coalesce(original.media_type, media_type) as media_type,
            coalesce(original.digest, digest) as digest,
            coalesce(original.size, size) as size,
            coalesce(original.head_size, head_size) as head_size,
            coalesce(original.truncated, truncated) as truncated,
            if(coalesce(status, 304) = 304, coalesce(original.location, ''), location) as location,
            original.title as title
        ), case when head_size > 0 then status end as record_status
        from (select revisit.*, original from {revisits(db, where, f"index{next(_serial)}")})
    )"""


def of_pages(db: CrawlDb) -> str:
    """The attempts that hold a lasting answer to a GET, less robots.txt and logins."""
    return f"(from {db.table('attempts')} where {_IS_ANSWER} and {IS_CONTENT})"


def payloads(db: CrawlDb, where: str = IS_CONTENT) -> str:
    """Lasting answers, each with the place of the record that holds its payload.

    For a revisit that is its original's place, or nulls where the original is missing.
    """
    place = ("archive", "warc", '"offset"', "length", "record_id")
    held = ", ".join(f"if(type = 'revisit', original.{c}, {c}) as {c}" for c in place)
    return f"""(
        select url, date, status, location, hops, media_type, digest, size, truncated,
            type = 'revisit' as is_revisit, {held}
        from {index(db, f"{_IS_ANSWER} and {where}")})"""


def answers(db: CrawlDb, where: str = IS_CONTENT) -> str:
    """`payloads`, and the answers of FTP and SFTP that hold none, such as "no such file"."""
    return f"""(from {payloads(db, where)} union all by name
        select url, date, status, location, hops, false as is_revisit, warc, "offset"
        from {db.table("attempts")}
        where type = 'metadata' and role is not null and status is not null and {where})"""
