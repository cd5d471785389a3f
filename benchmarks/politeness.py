"""Polite crawls beside the limit that their pauses set. `benchmarks.speed` lists these cases."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

import trustme

from benchmarks import inputs, nginx, peers
from benchmarks.measure import Cost, check, measure
from benchmarks.places import WARCLOOP, fresh, warc_bytes
from warcloop import urls

Compare = Callable[..., dict[str, Cost]]
Pages = dict[tuple[int, str], str]  # By the host's number and the path.

PAUSE = 0.5
ELSEWHERE = r"^(?!https?://127\.1\.|dns:127\.1\.)"
FLAGS = ["--allow-net", "127.1.0.0/16", "--exclude", ELSEWHERE, "-q"]
RADIO = "location = /radio.mp3 { limit_rate 16k; add_header icy-name radio; }"


def _serving(pages: Pages, hosts: int) -> AbstractContextManager[nginx.Server]:
    root = fresh("sites")
    for (host, path), text in pages.items():
        (root / nginx.address(host)).mkdir(exist_ok=True)
        (root / nginx.address(host) / path).write_text(text)
    return nginx.serving(root / "$server_addr", hosts, RADIO)


def _links(numbers: Iterable[int]) -> str:
    return "".join(f"<a href={n}.html>{n}</a>" for n in numbers)


def _listing_at(host: int, depth: int, size: int) -> Iterator[tuple[tuple[int, str], str]]:
    """A chain of pages that leads to a listing of all the rest."""
    for n in range(size):
        targets = [n + 1] if n < depth else range(n + 1, size) if n == depth else []
        yield (host, f"{n}.html"), f"<title>{host} {n}</title>{_links(targets)}"


def _seeds(hosts: int) -> list[str]:
    return [f"{nginx.origin(host)}/0.html" for host in range(hosts)]


def _ours(hosts: int, *flags: object) -> list[object]:
    return [WARCLOOP, "crawl", *_seeds(hosts), f"--delay={PAUSE}", *FLAGS, *flags]


def _check(hits: list[nginx.Hit], pages: Pages) -> None:
    got = Counter(hit.url for hit in hits if hit.status == 200 and "radio" not in hit.url)
    wanted = Counter(f"{nginx.origin(host)}/{path}" for host, path in pages if "radio" not in path)
    check(got == wanted, f"each URL was fetched once, such as {[*got - wanted, *wanted - got][:5]}")
    moments = defaultdict(list)
    for hit in hits:
        moments[urls.host(hit.url)].append(hit.time)
    least = min(b - a for each in moments.values() for a, b in pairwise(each))
    # nginx's clock is coarse.
    check(least > PAUSE - 0.01, f"the pause held, yet one was {least} s")


def _beside_limit(compare: Compare, pages: Pages, hosts: int, with_heritrix: bool) -> None:
    # With robots.txt, a host has one pause for each of its URLs.
    limit = PAUSE * max(Counter(host for host, _ in pages).values())
    spans = defaultdict(list)
    with _serving(pages, hosts) as server:

        def checked(name: str, command: Callable[[Path], list[object]]) -> Cost:
            cost, hits = measure(*command(fresh(name))), server.take_hits()
            _check(hits, pages)
            spans[name].append(hits[-1].time - hits[0].time)
            return cost

        commands = {"warcloop": lambda folder: [*_ours(hosts), "-o", folder]}
        if with_heritrix:
            commands["heritrix"] = lambda to: peers.heritrix(to, _seeds(hosts), ELSEWHERE, PAUSE)
        costs = compare(**{name: partial(checked, name, each) for name, each in commands.items()})
    for name, cost in costs.items():
        print(
            f"  {name}: {cost.wall / limit:.2f} times the limit of {limit:g} s;"
            f" {median(spans[name]) / limit:.2f} from first request to last"
        )


def uneven(compare: Compare) -> None:
    """crawl, 40 hosts of 40 pages with their listings at ten depths, a pause of 0.5 s"""
    pages = dict(page for host in range(40) for page in _listing_at(host, host % 10, 40))
    _beside_limit(compare, pages, 40, with_heritrix=True)


def interlinked(compare: Compare) -> None:
    """crawl, 40 hosts of 20 pages and 20 images that only other hosts link to and embed"""
    rng, hosts, size = random.Random(1), 40, 20
    pages: Pages = {(host, f"{n}.html"): "" for host in range(hosts) for n in range(size)}
    for host in range(hosts):
        for n in range(size):
            linker, embedder = ((host + rng.randrange(1, hosts)) % hosts for _ in range(2))
            pages[linker, f"{n // 2}.html"] += f"<a href={nginx.origin(host)}/{n}.html>{n}</a>"
            pages[embedder, f"{n}.html"] += f"<img src={nginx.origin(host)}/{n}.png>"
            pages[host, f"{n}.png"] = f"{host} {n}"
    _beside_limit(compare, pages, hosts, with_heritrix=False)


def _beside_slow(compare: Compare, *flags: object) -> None:
    fast, size = 20, 20
    pages = dict(page for host in range(fast) for page in _listing_at(host, host % 10, size))
    pages |= dict(_listing_at(fast, 0, 8)) | {(fast, "robots.txt"): "User-agent: *\nCrawl-delay: 5"}
    pages[fast + 1, "0.html"] = "<audio src=radio.mp3></audio>"
    pages[fast + 1, "radio.mp3"] = "x" * 4_000_000
    addresses, times = set(map(nginx.address, range(fast))), []
    with _serving(pages, fast + 2) as server:

        def ours() -> Cost:
            began = time.time()
            cost = measure(*_ours(fast + 2, *flags), "-o", fresh("ours"))
            _check(hits := server.take_hits(), pages)
            slow = [hit.time for hit in hits if urls.host(hit.url) == nginx.address(fast)]
            check(min(b - a for a, b in pairwise(slow)) > 4.99, "the Crawl-delay held")
            times.append(max(hit.time for hit in hits if urls.host(hit.url) in addresses) - began)
            return cost

        compare(warcloop=ours)
    limit = size * PAUSE
    print(f"  the fast hosts: {median(times) / limit:.2f} times their limit of {limit:g} s")


def slow(compare: Compare) -> None:
    """crawl, 20 hosts of 20 pages beside a Crawl-delay of 5 s and a stream, a pause of 0.5 s"""
    _beside_slow(compare)


def slow_rounds(compare: Compare) -> None:
    """the same with --max-per-host 10, so that the fast hosts need a second round"""
    _beside_slow(compare, "--max-per-host=10")


def https(compare: Compare) -> None:
    """a crawl of 50 hosts with the English Debian handbook, HTTPS and gzip, no pause"""
    _beside_release(compare, 50, "/debian-handbook/html/en-US/index.html")


def https_sites(compare: Compare) -> None:
    """the same for 8 hosts of PostgreSQL's manual, 8 of Python's, and one Japanese handbook"""
    _beside_release(compare, 8, "/postgresql-doc-15/html/index.html")
    _beside_release(compare, 8, "/python3.11/html/index.html")
    _beside_release(compare, 1, "/debian-handbook/html/ja-JP/index.html")


def _beside_release(compare: Compare, hosts: int, home: str) -> None:
    authority, folder = trustme.CA(), fresh("tls")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate = authority.issue_cert(*map(nginx.address, range(hosts)))
    certificate.private_key_and_cert_chain_pem.write_to_path(pem := folder / "server.pem")
    directives = f"ssl_certificate {pem}; ssl_certificate_key {pem}; gzip on; gzip_types text/css;"
    seeds = [nginx.origin(n).replace("http:", "https:") + home for n in range(hosts)]
    crawl = ["crawl", *seeds, "--delay=0", "--ca-file", folder / "ca.pem", *FLAGS]
    fetched: list[Counter[str]] = []
    with nginx.serving(inputs.DOCS, hosts, directives, tls=True) as server:

        def checked(name: str, *program: object) -> Cost:
            cost = measure(*program, *crawl, "-o", fresh(name))
            fetched.append(Counter(hit.url for hit in server.take_hits() if hit.status == 200))
            check(fetched[0] and fetched[0] == fetched[-1], "both fetched the same URLs, once each")
            return cost

        compare(
            warcloop=partial(checked, "ours", WARCLOOP),
            release=partial(checked, "release", *peers.release()),
        )
    share = warc_bytes("ours") / warc_bytes("release")
    print(f"  {len(fetched[0]):,} URLs; our WARCs are {share:.3f} of the release's")


CASES = (uneven, interlinked, slow, slow_rounds, https, https_sites)
