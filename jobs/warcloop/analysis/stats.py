"""What one capture adds to the facts of its URL and its server."""

import base64

from warcloop import urls
from warcloop.analysis.captures import Found
from warcloop.crawldb.history import Attempt
from warcloop.crawldb.servers import Pace, RobotsTrouble, ServerFacts, add_counts
from warcloop.fetchlist import BLOCKED, PRIVATE, RETRY_STATUSES, RobotsAnswer
from warcloop.rules.honoring import robots_failure, status_meaning
from warcloop.warc.capture import Capture

_DUPLICATES = {"identical-payload-digest": "dup_by_hash", "server-not-modified": "not_modified"}


def attempt_of(found: Found) -> Attempt:
    """All but where it was read, and what the processors find."""
    capture, record, visit = found.capture, found.record, found.capture.visit
    attempt = Attempt(
        url=capture.url,
        date=capture.date,
        type=capture.kind,
        method=capture.method,
        status=capture.status,
        media_type=capture.media_type,
        size=capture.size,
        digest=capture.digest,
        truncated=capture.truncated,
        chunked=capture.chunked,
        etag=capture.etag,
        last_modified=capture.last_modified,
        warc=capture.warc,
        offset=capture.offset,
        length=None if record.cut or capture.kind == "metadata" else record.length,
        record_id=capture.record_id,
        hops=found.hops,
        via=found.via,
        seed=found.seed,
    )
    header = record.header
    if header.target_uri != capture.url:
        attempt.target = header.target_uri or ""
    if capture.kind != "metadata" and record.http:
        attempt.head_size = record.http.size
    if capture.location:
        attempt.location = urls.resolve(capture.location, capture.url) or ""
    if capture.kind == "revisit":
        attempt.profile, attempt.refers_to = capture.profile, header.refers_to
        attempt.refers_to_url = urls.normalize(header.refers_to_target_uri or "")
        attempt.refers_to_date = header.refers_to_date
    if visit:
        attempt.role, attempt.tries = visit.verdict, visit.tries
        attempt.fetch_time_ms = visit.fetch_time_ms
        if visit.verdict != "prerequisite":
            has_body = capture.kind in ("response", "resource")
            stored = attempt.size - attempt.head_size if has_body else 0
            attempt.body_bytes = stored + visit.body_bytes
    attempt.outcome, attempt.reason, attempt.detail = _outcome(capture, record.cut)
    if capture.post:
        attempt.post_type = capture.post[0][:200]
        attempt.post_body = base64.b64encode(capture.post[1]).decode()
    if rendering := capture.rendering:
        attempt.rendering, attempt.detail = rendering.outcome, rendering.detail[:1000]
    return attempt


def _outcome(capture: Capture, cut: bool) -> tuple[str, str, str]:
    """With its reason and detail. `cut` says that the archive lacks part of the record."""
    visit = capture.visit
    if visit:
        # Format 1's fetcher took challenges and most 5xx answers for captures.
        if visit.outcome == "fetched" and not visit.robots_for and not urls.is_robots(capture.url):
            if capture.firewall:
                return "failed", BLOCKED, capture.firewall
            if capture.status in RETRY_STATUSES:
                return "failed", f"http-{capture.status}", ""
        return visit.outcome, visit.reason, visit.detail
    if capture.firewall:
        return "failed", BLOCKED, capture.firewall
    if cut:
        return "retry", "damaged-record", ""
    if capture.truncated == "disconnect":
        return "retry", "disconnect", ""
    if capture.status in RETRY_STATUSES or capture.partial:
        return "retry", f"http-{capture.status}", ""
    return "fetched", "", ""


def count(server: ServerFacts, capture: Capture, lasting: bool) -> None:
    # Our own FTP and SFTP answers count as responses do.
    is_answer = capture.kind in ("response", "revisit") or bool(
        capture.visit and (capture.kind == "resource" or capture.status)
    )
    if is_answer:
        _count_answer(server, capture, lasting)
    elif capture.kind == "resource":
        add_counts(server.counts, {"warc_novel_urls": 1, "warc_novel_content_bytes": capture.size})
    visit = capture.visit
    if not visit:
        return
    if visit.outcome in ("retry", "failed", "refused"):
        add_counts(server.failures, {visit.reason: 1})
    if visit.reason == PRIVATE:
        server.refused = max(server.refused, capture.date)
    if visit.tries:
        timing = {"timed_fetches": 1, "fetch_time_ms": visit.fetch_time_ms}
        add_counts(server.counts, timing)
        if not is_answer:
            add_counts(server.counts, {"fetch_non_responses": 1})
        server.slowest_ms = max(server.slowest_ms, visit.fetch_time_ms)
        pace = Pace(
            visit.ended,
            visit.host_failures,
            visit.host_abandoned,
            visit.connection_errors,
            visit.host_throttle,
            visit.host_address,
        )
        server.note_cookies(visit.cookies)
        server.pace = max(server.pace, pace)
    server.ready = max(server.ready, visit.host_ready)


def _count_answer(server: ServerFacts, capture: Capture, lasting: bool) -> None:
    size = capture.size
    if capture.kind == "revisit":
        duplicate = _DUPLICATES.get(capture.profile or "", "other_dup")
        counts = {"revisits": 1, f"{duplicate}_urls": 1, f"{duplicate}_bytes": size}
    else:
        counts = {"responses": 1, "novel_urls": 1, "novel_bytes": size}
        counts |= {"warc_novel_urls": 1, "warc_novel_content_bytes": size}
        add_counts(server.media_types, {capture.media_type[:100] or "no-type": 1})
        if capture.status is not None:
            add_counts(server.status, {capture.status: 1})
    counts["bytes"] = size
    if lasting:
        counts["success_bytes"] = size
        server.last_success = max(server.last_success, capture.date)
    add_counts(server.counts, counts)
    server.first_date = min(server.first_date or capture.date, capture.date or server.first_date)
    server.last_date = max(server.last_date, capture.date)
    server.challenges += capture.challenges


def robots_origins(capture: Capture) -> set[str]:
    """The origins whose rules a capture speaks for."""
    if capture.visit:
        return set(capture.visit.robots_for.split())
    if urls.is_robots(capture.url) and capture.kind != "metadata" and not capture.method:
        return {urls.origin(capture.url)}
    return set()


def count_robots(server: ServerFacts, capture: Capture, attempt: Attempt) -> None:
    """Notes an answer whose meaning is settled, or else one that hangs on the error table."""
    meaning, own = status_meaning(capture.status or 200), capture.visit is not None
    if capture.kind == "revisit" and (meaning == "rules" or capture.status == 304):
        return  # It says that the text is as before, but holds none to go by.
    # Rules that are cut short could allow what their rest forbids. Our own fetcher judges that.
    cut = capture.truncated and meaning == "rules" and not own
    # Our own fetcher ends on a redirect only where it leads nowhere, which allows all.
    settled = meaning in ("rules", "allow") or (meaning == "follow" and own)
    if settled and attempt.outcome == "fetched" and not cut:
        text = capture.robots_text if meaning == "rules" else ""
        server.note_robots(RobotsAnswer(capture.date, capture.status or 200, text or ""), None)
    else:
        # Neither half of a 2xx nor a firewall's challenge is an answer.
        status = 0 if meaning == "rules" or capture.firewall else capture.status or 0
        final = attempt.outcome in ("failed", "refused")
        reason = robots_failure(attempt.reason, attempt.detail)
        server.note_robots(None, RobotsTrouble(capture.date, status, final, reason))
