"""Traps end by themselves, long series are whole, and nothing real is lost. By the server's log."""

import json
import random
from functools import partial
from urllib.parse import quote

import pytest

import warcloop
from tests.support import traps
from tests.support.runs import cli, in_state, tables, warcs
from tests.support.traps import page, prose, query

HOME = "http://a.test/"


def serve(web, handler):
    web.fallback = handler
    web.add("/robots.txt", status=404)
    web.add("/favicon.ico", status=404)


def asked(web, part):
    return {url for url in web.urls if part in url}


def assert_rebuilds(run, *seeds, **settings):
    archives = warcs(run.folder)[::-1]
    output = run.folder.with_name(f"again-{len(archives)}")
    again = warcloop.analyze(archives, seeds=seeds, output=output, map_tasks=2, **settings)
    for table in ("urls", "seeds"):
        assert tables(again)[table] == tables(run.snapshot)[table]


@pytest.mark.long
def test_a_shop_ends_with_every_product_and_says_what_it_left(web, run):
    serve(web, traps.shop)
    run.crawl(HOME, rounds=3)
    assert_rebuilds(run, HOME)
    (family, *_) = json.loads(cli("status", run.folder, "--json").stdout)["queued_families"]
    assert family["family"] == "a.test/shop?*"

    rows = run.crawl()
    assert len(web.log) <= 700
    assert len(asked(web, "/product/")) == 60
    assert not in_state(rows, "queued")
    assert_rebuilds(run, HOME)
    cut = sorted(url for url, row in rows.items() if row["reason"].startswith("trap: "))
    assert run.snapshot.gaps().counts()["trap"] == len(cut) > 1000
    evidence = "pages of a.test/shop?* brought no new text or links"
    assert evidence in cli("explain", run.folder, cut[0]).stdout
    assert evidence in cli("status", run.folder).stdout
    assert evidence in (run.folder / "report.html").read_text()

    run.crawl(include=f"^{cut[0].replace('?', '.')}$")
    assert cut[0] in web.urls


def by_path(chosen):
    return "/shop/" + "".join(f"f{n}/" for n in sorted(chosen))


def nested_returns(hit):
    links = [(f"/{name}?next={quote(hit.path, safe='')}", name) for name in traps.WORDS[:4]]
    page(hit, prose(hit.path.partition("?")[0]), links)


TEMPLATE = prose("template", 2000)


def long_ends(hit):
    """Each folder has three more, and a long page that leads no deeper."""
    if not hit.path.endswith(".html"):
        return page(hit, "", [(href, "") for href in ("a/", "b/", "c/", "d/end.html")])
    crumbs, counters = " > ".join(hit.path.split("/")), random.Random(hit.path).choices("12", k=20)
    return page(hit, "<p>".join([crumbs, TEMPLATE, *counters]), [])


def joined_filters(hit):
    chosen = sorted(query(hit))
    wider = (sorted({*chosen, word}) for word in traps.WORDS[:12])
    links = [("?" + "&".join(f"{name}=on" for name in names), "More") for names in wider]
    page(hit, "_".join(chosen), links)


@pytest.mark.long
@pytest.mark.parametrize(
    ("handler", "seed", "most"),
    [
        (partial(traps.shop, spell=by_path), HOME, 700),
        (partial(traps.months, days=True), HOME + "cal/2031/03", 100),
        (traps.sessions, HOME, 400),
        (traps.soft_404, HOME, 500),
        (traps.subdomains, "http://wild.test/", 400),
        (nested_returns, HOME, 200),
        (long_ends, HOME + "top/", 500),
        (joined_filters, HOME + "shop", 500),
    ],
    ids=["path facets", "days", "sessions", "soft 404s", "subdomains", "?next=", "ends", "joined"],
)
def test_a_trap_ends_by_itself(web, run, handler, seed, most):
    serve(web, handler)
    rows = run.crawl(seed, scope="domain", max_urls=2000)
    assert len(web.log) <= most
    assert any("brought no new text" in row["reason"] for row in rows.values())
    if handler is traps.sessions:
        assert all(asked(web, f"/{name}?") for name in traps.WORDS[:12])


@pytest.mark.long
def test_a_long_listing_is_whole_beside_an_empty_calendar_and_an_empty_pager(web, run):
    def site(hit):
        if hit.path.startswith("/cal/"):
            return traps.months(hit)
        if hit.path.startswith("/list"):
            return traps.listing(hit, 500)
        if hit.path.startswith("/item/"):
            return page(
                hit, prose(hit.path), [], f"<img src={hit.path}.png>" * hit.path.endswith("0")
            )
        return page(hit, "", [("/list?page=1", "News"), ("/cal/2031/03", "Events")])

    serve(web, site)
    run.crawl(HOME, max_urls=2000)
    assert len(asked(web, "/item/")) == 550
    assert len(asked(web, "/list")) <= 600
    assert len(asked(web, "/cal/")) <= 100
    assert run.snapshot.gaps().counts()["budget"] == 0
    assert_rebuilds(run, HOME)


@pytest.mark.long
def test_a_tree_is_whole_whose_long_pages_differ_in_one_word(web, run):
    def site(hit):
        if hit.path.endswith(".html"):
            return page(hit, f"{TEMPLATE} {prose(hit.path, 3).replace(' ', '')}", [])
        level = hit.path.count("/")
        folders = [f"{level}{n}/" for n in range(4) if level < 6]
        return page(hit, "", [(href, "") for href in (*folders, "a/end.html")])

    serve(web, site)
    run.crawl(HOME + "top/")
    assert len(asked(web, "end.html")) == 1 + 4 + 16 + 64 + 256


def test_a_records_own_number_counts_among_its_new_ones(web, run):
    def site(hit):
        number = int(query(hit)["id"])
        rng = random.Random(number)
        readings = " ".join(str(rng.randrange(10**9)) for _ in range(7))
        later = f"<a href=/rec?id={number + 5000}>Next</a>" * (number < 10_200_000)
        hit.respond(f"<p>Record {number}: {readings}</p>{later}")

    serve(web, site)
    run.crawl(HOME + "rec?id=10000000")
    assert len(asked(web, "/rec")) == 41


def test_a_given_depth_counts_every_step_of_a_series(web, run):
    serve(web, partial(traps.listing, pages=500))
    web.add(HOME, "<a href=/list?page=1>")
    rows = run.crawl(HOME, depth=9, exclude="item")
    assert len(asked(web, "/list")) == 9
    assert rows[HOME + "list?page=10"]["hops"] == "L" * 10
    assert run.snapshot.gaps().counts()["depth"] == 1


@pytest.mark.long
def test_nothing_is_lost_of_what_looks_like_a_trap(web, run):
    def site(hit):
        if hit.path.startswith("/cal/"):
            if not 2025 <= int(hit.path.split("/")[2]) < 2035:
                return hit.respond("", 404)
            return traps.months(hit, events=lambda month: month % 9 == 0)
        name, number = hit.path[1:].partition("?")[0], int(query(hit).get("id", 0))
        count = {"article": 1500, "photo": 200}.get(name)
        if not count:
            return hit.respond(hit.path)
        links = [(f"?id={n % count}", "More") for n in (number + 1, 7 * number, number + 30)]
        if name == "photo":
            return page(hit, "A photograph", links, f"<img src=/{number}.jpg>")
        return page(hit, prose(number), links)

    serve(web, site)
    run.crawl(HOME + "article?id=0", HOME + "photo?id=0", HOME + "cal/2031/03")
    assert len(asked(web, "/article")) == 1500
    assert len(asked(web, ".jpg")) == 200
    assert asked(web, "/cal/") >= {
        f"{HOME}cal/{year}/{month:02}" for year in range(2025, 2035) for month in range(1, 13)
    }
    assert not sum(run.snapshot.gaps().counts().values())
    # Each page now has other bytes, and no other content.
    run.crawl(recrawl_after=0, exclude="photo|cal")
    db = run.snapshot.db
    assert db.engine.run(f"select family from {db.table('families')} where is_watched") in (
        [],
        [("a.test/cal/<date>",)],
    )
