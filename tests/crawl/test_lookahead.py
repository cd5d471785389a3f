"""A task follows links within its round, and what it fetches is what analysis would have listed."""

import random
from collections import Counter

import pytest

import warcloop
from tests.support.runs import Runs, cli, in_state, tables, warcs
from tests.support.sites import tangle
from tests.support.web import assert_polite
from warcloop import times
from warcloop.errors import UsageError
from warcloop.fetcher import lookahead, response
from warcloop.warc import reader

A = "http://a.test/"


def links(*targets):
    return "".join(f"<a href={target}></a>" for target in targets)


def chain(web, length):
    for n in range(length):
        web.add(f"/{n or ''}", links("/", f"/{min(n + 1, length - 1)}"))


def tree(web, size=40):
    for n in range(size):
        web.add(f"/{n or ''}", links("/", *(f"/{k}" for k in range(3 * n + 1, size)[:3])))


def rounds(run):
    return len(run.snapshot.manifest.rounds)


def test_a_chain_of_50_pages_takes_one_round_on_one_connection(web, run):
    chain(web, 50)
    rows = run.crawl(A, depth=50)
    assert web.urls == [A + "robots.txt", A, *(f"{A}{n}" for n in range(1, 50))]
    assert rows[A + "49"]["hops"] == "L" * 49
    assert (rounds(run), len({hit.connection for hit in web.log})) == (1, 1)


def test_a_counted_round_is_one_hop_unless_look_ahead_is_asked_for(web, run):
    chain(web, 6)
    assert in_state(run.crawl(A, rounds=1), "fetched") == {A}
    cli("crawl", *run.flags(), "--rounds=1", "--look-ahead")
    assert (len(web.log), rounds(run)) == (7, 2)
    with pytest.raises(UsageError, match="look_ahead must be true or false"):
        run.crawl(look_ahead="no")


def test_it_goes_breadth_first_and_asks_for_nothing_that_the_rules_bar(web, run):
    web.add("/robots.txt", "User-agent: *\nDisallow: /private")
    web.add("/", links("/b", "/a", "/private", "/skip", "//far.test/") + "<img src=/z.png>")
    web.add("/a", links("/a/deep") + "<img src=/y.png>")
    web.add("/b", "<meta name=robots content=nofollow>" + links("/hidden"))
    web.add("/a/deep", links("/too-deep"))
    rows = run.crawl(A, depth=2, exclude=["skip"], delay=0.05)
    paths = ["/robots.txt", "/", "/z.png", "/a", "/b", "/y.png", "/a/deep"]
    assert [hit.path for hit in web.log] == paths
    assert (rows[A + "private"]["state"], rounds(run)) == ("disallowed", 1)
    assert not run.records(A + "private")


def test_pages_that_wait_to_be_parsed_do_not_let_a_deeper_page_go_first(web, run):
    tree(web)
    web.add("/9", "<img src=/late.png>")  # The last of its depth, once deeper ones are queued.
    run.crawl(A, depth=9)
    paths = [hit.path for hit in web.log]
    assert paths[paths.index("/9") :][:3] == ["/9", "/late.png", "/13"]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2))
def test_a_finished_crawl_holds_the_same_urls_with_and_without_it(tls_web, tmp_path, seed):
    seeds, found = tangle(tls_web, seed), []
    for look_ahead in (False, True):
        run, tls_web.log[:] = Runs(tls_web, tmp_path / str(look_ahead)), []
        tasks = {"fetch_tasks": 2} if look_ahead and seed else {"runner": "inline"}
        rows = run.crawl(*seeds, look_ahead=look_ahead, depth=2 + seed, **tasks)
        found.append({url: (row["state"], row["inlinks"]) for url, row in rows.items()})
        assert max(Counter(tls_web.urls).values()) == 1
    assert found[0] == found[1]


def test_it_knows_what_earlier_runs_fetched_and_were_told(web, run):
    web.add("http://old.a.test/", links("/1"))
    web.add("http://busy.a.test/", status=503, headers={"Retry-After": 9999})
    run.crawl("http://old.a.test/", "http://busy.a.test/", scope="domain", delay=0.05)
    before = len(web.log)
    web.add(A, links("//old.a.test/1", "//old.a.test/2", "//busy.a.test/2", "//new.a.test/"))
    run.crawl(A, rounds=1, look_ahead=True, delay=0.05)
    new = ["http://old.a.test/2", "http://new.a.test/robots.txt", "http://new.a.test/"]
    assert sorted(web.urls[before:]) == sorted([A + "robots.txt", A, *new])
    assert_polite(web.log, 0.05)


def test_a_host_keeps_to_its_allowance_in_each_round(web, run):
    tree(web)
    site = [{"match": "http://b.test/", "max_urls": 9}]
    once = {"rounds": 1, "look_ahead": True, "max_per_host": 7, "site": site}
    run.crawl(A, "http://b.test/", **once)
    assert Counter(hit.host for hit in web.log) == {"a.test": 8, "b.test": 8}
    run.crawl(**once)
    assert Counter(hit.host for hit in web.log) == {"a.test": 15, "b.test": 10}


def test_tasks_share_max_urls_evenly_and_spend_all_of_it(web, run):
    tree(web)
    rows = run.crawl(*(f"http://h{n}.test/" for n in range(4)), max_urls=42, fetch_tasks=2)
    fetched = Counter(url.split("/")[2] for url in in_state(rows, "fetched"))
    assert (sorted(fetched.values()), len(web.log), rounds(run)) == ([10, 10, 11, 11], 46, 2)


def test_a_budget_is_not_spent_on_deep_pages_before_other_domains_are_reached(web, run):
    chain(web, 20)
    others = [f"http://h{n}.test/" for n in range(5)]
    web.add(A, links("/1", *others))
    rows = run.crawl(A, scope="any", contact="http://us.test/", max_urls=7)
    assert in_state(rows, "fetched") == {A, A + "1", *others}


def test_links_that_memory_has_no_place_for_wait_for_the_next_round(web, run, monkeypatch):
    tree(web, 13)
    monkeypatch.setattr(lookahead, "MOST_QUEUED", 2)
    assert len(in_state(run.crawl(A), "fetched")) == len(web.log) - 1 == 13
    assert rounds(run) > 1


@pytest.mark.parametrize(("verb", "parts"), [("crawl", 1), ("crawl", 3), ("fetch", 3)])
def test_no_warc_is_read_back_and_the_tables_are_as_if_it_were(web, run, monkeypatch, verb, parts):
    """With a page that waits on disk, several WARCs, and the journal's partitions or more."""
    tree(web, 5)
    web.add("/2", "<title>Long</title>" + random.Random(1).randbytes(200_000).hex() + links("/x"))
    web.add("/3", status=503)
    monkeypatch.setattr(response, "LARGEST_IN_MEMORY", 0)
    seeds = [A, A + "2", "http://b.test/3", "http://c.test/"]
    settings = {"runner": "inline", "warc_size": 20_000}
    if verb == "crawl":
        run.crawl(*seeds, **settings, rounds=0)
    with monkeypatch.context() as patch:
        patch.setattr(reader, "read_archive", None)
        getattr(run, verb)(*seeds, **settings, reduce_tasks=parts)
    made = tables(run.snapshot)
    assert "Long" in [row["title"] for row in made["captures"]]
    assert len(warcs(run.folder)) > 1
    if verb == "crawl":
        as_of, again = times.to_iso(run.snapshot.analysis.as_of), run.folder.with_name("again")
        assert made["summary"]["processors"]["html"] > 0
        assert made == tables(warcloop.analyze(run.folder, seeds=seeds, output=again, as_of=as_of))
