"""What a try means for its URL and its host. No I/O: the replies are passed in."""

from warcloop import urls
from warcloop.fetcher import clock, exchange
from warcloop.fetcher.exchange import Reply
from warcloop.fetcher.hosts import LONGEST_THROTTLE, HostState
from warcloop.fetchlist import BLOCKED, MAX_TRIES, PRIVATE, RETRY_STATUSES, FetchItem
from warcloop.warc.metadata import FetchMetadata, Outcome, one_line

# A host is abandoned after as many failed tries in a row as this many URLs have.
URLS_GIVEN_UP = 5
MOST_DOUBLINGS = 2
# With the default back-off these span 155 s, which outlasts a limit that counts by the minute.
RATE_LIMITED_TRIES = 6


def metadata(
    item: FetchItem, outcome: Outcome, reason: str = "", detail: str = ""
) -> FetchMetadata:
    visit = FetchMetadata(outcome=outcome, verdict=item.verdict, hops=item.hops, via=item.via)
    visit.seed, visit.reason, visit.detail = item.seed, reason, detail and one_line(detail)
    visit.method = "" if item.post is None else "POST"
    return visit


def judge(item: FetchItem, reply: Reply) -> FetchMetadata:
    fault, head = reply.fault, reply.head
    if fault == PRIVATE:
        return metadata(item, "refused", fault, reply.detail)
    if fault == exchange.ROUND_END:
        return metadata(item, "retry", fault)
    if head and (challenge := head.firewall_challenge):
        return metadata(item, "failed", BLOCKED, challenge)
    if reply.status in RETRY_STATUSES:
        most = RATE_LIMITED_TRIES if reply.status == 429 else MAX_TRIES
        return failed_try(item, f"http-{reply.status}", most=most)
    if head and fault in exchange.LIMITS:
        # Half a body must not take the place of a whole one.
        return metadata(item, "failed" if item.previous else "fetched", fault, reply.detail)
    if fault in (exchange.BAD_URL, exchange.DEADLINE):
        return metadata(item, "failed", fault, reply.detail)
    return failed_try(item, fault, reply.detail) if fault else metadata(item, "fetched")


def failed_try(
    item: FetchItem, reason: str, detail: str = "", most: int = MAX_TRIES
) -> FetchMetadata:
    return metadata(item, "retry" if item.tries + 1 < most else "failed", reason, detail)


def update_host(item: FetchItem, visit: FetchMetadata, reply: Reply, backoff: float) -> None:
    """Starts the host's pause, and notes the host's state in the visit."""
    if visit.outcome == "refused":
        return
    host = reply.request.host
    if reply.fault == exchange.ROUND_END:
        # We gave up, not the server. However often, that neither fails a URL nor abandons a host.
        visit.tries = max(item.tries, 1)
        host.failures += host.failures < MAX_TRIES - 1
        host.rest(reply.ended, reply.seconds, reply.request.delay)
    else:
        visit.tries = item.tries + 1
        _count_failures(host, urls.origin(item.url), visit, reply)
        _adapt_to_rate_limit(host, visit, reply, backoff)
        host.rest(reply.ended, reply.seconds, reply.request.delay)
        _back_off(host, visit, reply, backoff)

    visit.fetch_time_ms = round(reply.seconds * 1000)
    visit.ended, visit.host_ready = clock.to_wall(reply.ended), clock.to_wall(host.ready)
    visit.host_throttle, visit.host_address = host.throttle, host.address
    # A host that gave a page is abandoned for this round alone: that page's links may be sound.
    if not (host.abandoned and host.answered):
        visit.host_failures, visit.host_abandoned = host.failures, host.abandoned


def _count_failures(host: HostState, origin: str, visit: FetchMetadata, reply: Reply) -> None:
    if reply.response:
        host.connection_errors.pop(origin, None)
    else:
        visit.connection_errors = host.connection_errors.get(origin, 0) + 1
        host.connection_errors[origin] = visit.connection_errors
    if visit.outcome not in ("retry", "failed"):
        host.failures = 0
        host.answered |= visit.verdict != "prerequisite"
    # Neither our own limits nor a firewall's rules say anything of the host's other URLs.
    elif visit.reason != BLOCKED and not (reply.response and reply.fault in exchange.LIMITS):
        host.failures += 1
        host.abandoned = host.failures >= URLS_GIVEN_UP * MAX_TRIES


def _adapt_to_rate_limit(
    host: HostState, visit: FetchMetadata, reply: Reply, backoff: float
) -> None:
    if reply.status == 429 and visit.tries >= RATE_LIMITED_TRIES:
        host.throttle = host.throttle_before  # No wait helped, so our pace was not the cause.
    elif reply.status == 429:
        host.slow_down(reply.request.delay, step=min(max(backoff, 0.1), 1))
    elif host.throttle and visit.outcome == "fetched":
        host.speed_up(reply.request.delay)
    host.rate_limited = reply.status == 429 and visit.outcome == "retry"


def _back_off(host: HostState, visit: FetchMetadata, reply: Reply, backoff: float) -> None:
    asked = None
    if reply.head and (reply.status in RETRY_STATUSES or visit.outcome != "fetched"):
        asked = reply.head.retry_after(reply.started + reply.seconds)
    if asked is not None:
        host.hold(asked, "retry-after")
    if host.rate_limited:
        # A Retry-After that has proved too short is not relied on alone.
        first = max(backoff if asked is None else 0, host.throttle)
        host.hold(min(first * 2 ** (visit.tries - 1), 2 * LONGEST_THROTTLE), "rate limit")
    elif asked is None and visit.outcome == "retry":
        doublings = max(visit.tries, visit.connection_errors) - 1
        host.hold(backoff * 2 ** min(doublings, MOST_DOUBLINGS), "back-off")
    elif asked is None and visit.outcome == "failed" and visit.reason != BLOCKED:
        host.hold(backoff, "back-off")
