"""warcloop beside its peers: `python -m benchmarks.speed [--runs N] [CASE...]`."""

import argparse
import filecmp
import json
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial, wraps
from itertools import pairwise
from pathlib import Path

import duckdb

from benchmarks import inputs, nginx, peers, politeness, text
from benchmarks.measure import Cost, check, measure, medians
from benchmarks.places import BUILD, WARCLOOP, fresh, warc_bytes
from warcloop import urls
from warcloop.folder.snapshot import Snapshot

LOOPBACK = ["--allow-net", "127.1.0.0/16", "-q"]
ELSEWHERE = r"^(?!http://127\.1\.|dns:127\.1\.)"  # The pages link to real sites.
runs = 3


def compare(**contenders: Callable[[], Cost]) -> dict[str, Cost]:
    """They take turns, so that a busy moment of the machine is nobody's alone."""
    taken = [{name: run() for name, run in contenders.items()} for _ in range(runs)]
    costs = {name: medians([turn[name] for turn in taken]) for name in contenders}
    ours = next(iter(costs.values()))
    for name, cost in costs.items():
        wall, cpu, memory = (theirs / own for theirs, own in zip(cost, ours, strict=True))
        ratios = f"  ({wall:.2f}x wall, {cpu:.2f}x CPU, {memory:.2f}x memory)"
        print(f"  {name:9} {cost}{'' if cost is ours else ratios}", flush=True)
    return costs


def analysis(archives: list[Path], with_plain: bool = True) -> None:
    listing = BUILD / "archives.txt"
    listing.write_text("".join(f"{path}\n" for path in archives))

    def ours() -> Cost:
        return measure(WARCLOOP, "analyze", *archives, "-o", fresh("ours"), "-q")

    def plain() -> Cost:
        job = [peers.python(), peers.PEERS / "plain_job.py", "--no-conf", "-q", "-r", "inline"]
        cost = measure(*job, listing, "-o", fresh("plain"))
        _check_plain(Snapshot(BUILD / "ours"), BUILD / "plain")
        return cost

    def fast() -> Cost:
        cost = measure(peers.python(), peers.PEERS / "fast_script.py", fresh("fast"), *archives)
        found = duckdb.read_parquet(str(BUILD / "fast/urls.parquet")).select("url").fetchall()
        _check_links(Snapshot(BUILD / "ours"), (url for (url,) in found), "fast script")
        return cost

    # The plain job reads no `base`, so on real pages it makes up links.
    compare(warcloop=ours, fast=fast, **{"plain": plain} if with_plain else {})
    summary = Snapshot(BUILD / "ours").summary()
    print(f"  {summary['records']['response']:,} pages, {sum(summary['urls'].values()):,} URLs")


def _check_plain(ours: Snapshot, theirs: Path) -> None:
    links, responses = set(), Counter[str]()
    for part in theirs.glob("part-*"):
        for line in part.read_text().splitlines():
            server, counts = map(json.loads, line.split("\t"))
            links.update(counts["link"])
            responses[server.partition(":")[0]] += sum(counts["status"].values())
    counted = {row["host"]: row["responses"] for row in ours.servers() if row["responses"]}
    check(counted and counted == +responses, "both read every page")
    _check_links(ours, links, "plain job")


def _check_links(ours: Snapshot, theirs: Iterable[str], peer: str) -> None:
    links = set(filter(None, map(urls.normalize, theirs)))
    found = {row["url"] for row in ours.urls()}
    # Unlike a browser, urljoin drops a path's empty segments.
    missed = links - found - {url[:8] + url[8:].replace("//", "/") for url in found}
    check(links and not missed, f"we find all the {peer}'s links, such as {sorted(missed)[:5]}")


def real() -> None:
    """analyze, about 4,000 saved pages of the open web in 4 WARCs"""
    if inputs.CORPUS.exists():
        analysis(inputs.real_warcs(), with_plain=False)
    else:
        print("  skipped: the public corpus is absent: no ../shared/corpus/pages.warc.gz")


def docs() -> None:
    """analyze, 10,000 pages of documentation in 4 WARCs"""
    analysis(inputs.doc_warcs())


def links() -> None:
    """analyze, 10,000 link-heavy pages in 4 WARCs"""
    analysis(inputs.link_heavy_warcs())


def one_warc() -> None:
    """analyze, the documentation as one WARC"""
    joined = fresh("joined") / "all.warc.gz"
    joined.write_bytes(b"".join(path.read_bytes() for path in inputs.doc_warcs()))
    compare(warcloop=lambda: measure(WARCLOOP, "analyze", joined, "-o", fresh("ours"), "-q"))


def _listing(wanted: list[str]) -> Path:
    path = fresh("list") / "urls.txt"
    path.write_text("\n".join(wanted))
    return path


def _pages(hits: list[nginx.Hit]) -> list[str]:
    return sorted(hit.url for hit in hits if hit.status == 200)


def fetch() -> None:
    """fetch, 20,000 URLs on 200 hosts, no pause"""
    wanted = inputs.doc_urls(200, 100)
    listing, scrapy = _listing(wanted), [peers.python(), peers.PEERS / "scrapy_fetch.py"]
    with nginx.serving(inputs.DOCS, 200) as server:

        def checked(*command: object) -> Cost:
            cost = measure(*command)
            check(_pages(server.take_hits()) == sorted(wanted), f"{command[0]} got each URL once")
            return cost

        ours = [WARCLOOP, "fetch", listing, "--delay=0", *LOOPBACK]
        compare(
            warcloop=lambda: checked(*ours, "-o", fresh("ours")),
            wget=lambda: checked(*inputs.WGET, "-i", listing, f"--warc-file={fresh('wget')}/w"),
            scrapy=lambda: checked(*scrapy, listing, fresh("scrapy") / "s.warc.gz"),
        )
    check(Snapshot(BUILD / "ours").summary()["records"]["response"] == 20_200, "we kept them all")
    size = warc_bytes("ours")
    print(f"  our WARCs: {size / 1e6:.0f} MB, {size / warc_bytes('wget'):.3f} of wget's")


def crawl() -> None:
    """a whole crawl of 100 hosts, each with the English Debian handbook, no pause"""
    seeds = [f"{nginx.origin(n)}/debian-handbook/html/en-US/index.html" for n in range(100)]
    fetched: list[set[str]] = []
    with nginx.serving(inputs.DOCS, 100) as server:

        def checked(*command: object) -> Cost:
            cost = measure(*command)
            # Heritrix also follows a url() that the style sheet has commented out.
            fetched.append({url for url in _pages(server.take_hits()) if "h1-bg" not in url})
            differ = sorted(fetched[0] ^ fetched[-1])
            check(not differ, f"both fetched the same URLs, such as {differ[:5]}")
            return cost

        ours = [WARCLOOP, "crawl", _listing(seeds), "--delay=0", "--exclude", ELSEWHERE, *LOOPBACK]
        compare(
            warcloop=lambda: checked(*ours, "-o", fresh("ours")),
            heritrix=lambda: checked(*peers.heritrix(fresh("heritrix"), seeds, ELSEWHERE)),
        )
    print(f"  {len(fetched[0]):,} URLs")


def polite() -> None:
    """fetch, 50 URLs on each of 2,000 hosts, with the default pause of 1 s"""
    hosts, each = 2000, 50
    wanted = inputs.doc_urls(hosts, each)
    command, spans = [WARCLOOP, "fetch", _listing(wanted), *LOOPBACK], []
    with nginx.serving(inputs.DOCS, hosts) as server:

        def ours() -> Cost:
            cost, hits = measure(*command, "-o", fresh("ours")), server.take_hits()
            check(_pages(hits) == sorted(wanted), "we got each URL once")
            by_host = defaultdict(list)
            for hit in hits:
                by_host[urls.host(hit.url)].append(hit.time)
            least = min(b - a for moments in by_host.values() for a, b in pairwise(moments))
            check(
                least > 0.99, f"the pause held, yet one was {least} s"
            )  # nginx's clock is coarse.
            spans.append(hits[-1].time - hits[0].time)
            return cost

        wall = compare(warcloop=ours)["warcloop"].wall
    # With robots.txt, a host has one pause for each of its URLs.
    print(f"  the pauses take {each} s: {each / wall:.1%} of the whole command,", end=" ")
    print(f"{each / sorted(spans)[len(spans) // 2]:.1%} from first request to last")


def small() -> None:
    """a site that is a chain of 50 pages, no pause; and --help"""
    site = fresh("chain")
    for n in range(50):
        (site / f"{n}.html").write_text(f"<a href={min(n + 1, 49)}.html>next</a>")
    with nginx.serving(site, 1) as server:

        def ours() -> Cost:
            seed = nginx.origin(0) + "/0.html"
            cost = measure(
                WARCLOOP, "crawl", seed, "--delay=0", "--depth=50", "-q", "-o", fresh("ours")
            )
            check(len(_pages(server.take_hits())) == 50, "we got the whole chain")
            return cost

        compare(chain=ours)
    compare(help=lambda: measure(WARCLOOP, "--help"))


def rounds() -> None:
    """a round of 1,000 new pages, on top of 100,000 and of 5,000,000 known URLs"""
    listing = _listing(inputs.doc_urls(10, 100))
    with nginx.serving(inputs.DOCS, 10) as server:
        for count in (100_000, 5_000_000):
            archive, base = inputs.known_urls(count), fresh("base")
            scope = ["--from", archive, "--exclude", ELSEWHERE, "--delay=0", *LOOPBACK]
            measure(WARCLOOP, "crawl", listing, *scope, "--rounds=0", "-o", base)

            def one_round(base: Path = base) -> Cost:
                shutil.copytree(base, fresh("ours"), dirs_exist_ok=True)
                cost = measure(WARCLOOP, "crawl", "-o", BUILD / "ours", "--rounds=1", "-q")
                check(len(_pages(server.take_hits())) == 1000, "the round got its pages")
                return cost

            compare(**{f"{count:,}": one_round})


def exports() -> None:
    """export, beside the first release: 3,000,000 URLs as Parquet; a CDXJ of 300,000 captures"""
    pages = ((f"http://site{n % 3000}.test/story/{n}?page={n % 7}", "<p>x") for n in range(300_000))
    work = [
        (inputs.known_urls(3_000_000), "urls", "urls.parquet"),
        (inputs.written("captures.warc.gz", pages), "cdxj", "index.cdxj"),
    ]
    for archive, subject, name in work:
        programs = {"warcloop": [WARCLOOP], "release": peers.release()}
        turns, out = {}, fresh("exports")
        for who, program in programs.items():
            measure(*program, "analyze", archive, "-o", out / who, "-q")
            export = [*program, "export", out / who, subject, "-o", out / f"{who}-{name}"]
            turns[who] = partial(measure, *export)
        compare(**turns)
        files = [str(out / f"{who}-{name}") for who in programs]
        if subject == "cdxj":
            check(filecmp.cmp(*files, shallow=False), "both wrote the same index")
        else:
            sums = [
                duckdb.read_parquet(f).aggregate("sum(hash(url, state))").fetchall() for f in files
            ]
            check(sums[0] == sums[1], "both wrote the same URLs")


def rendering() -> None:
    """crawl about 1,000 pages of real site software with each --render; one run"""
    subprocess.run([sys.executable, "-m", "benchmarks.rendering"], check=True)


CASES = {
    c.__name__: c
    for c in (real, docs, links, one_warc, fetch, crawl, polite, small, rounds, exports)
}
CASES |= {c.__name__: wraps(c)(partial(c, compare)) for c in (*politeness.CASES, text.text)}
CASES["rendering"] = rendering

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--runs", type=int, default=runs)
    given = parser.parse_args()
    runs = given.runs
    for case in given.cases or CASES:
        print(CASES[case].__doc__, flush=True)
        CASES[case]()
