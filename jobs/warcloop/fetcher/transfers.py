"""The requests in flight, their time limits, and the interface of the transports that carry them.

A transport only moves bytes. To add a protocol, give `Transfers` a transport for its scheme:
pauses, robots.txt, the address guard and the records all apply to it as they stand.
"""

import time
from collections.abc import Callable, Mapping
from math import inf
from typing import Protocol

from warcloop import times
from warcloop.errors import WarcloopError
from warcloop.fetcher import exchange
from warcloop.fetcher.addresses import Endpoint
from warcloop.fetcher.exchange import FetchRequest, Reply
from warcloop.fetcher.poller import Poller
from warcloop.fetcher.response import BufferPool, Response
from warcloop.fetchlist import MAX_TRIES
from warcloop.settings.model import Settings
from warcloop.warc.http import HttpHead

FAILOVER_SECONDS = 2.0  # To connect, while the host has another address to try.
GRACE = 2.0  # Seconds that a round's end gives the transfers in flight.
LEAST_RATE = 1000  # Bytes a second at which a body of unknown length is making headway.
_LONGEST_TICK = 0.25
_BATCH_SECONDS = 0.001  # The longest that a reply waits for others.
_CHECK_EVERY = 0.05
_MOST_STARVED = 10.0  # Seconds without a descriptor before the task gives up.


class Transfer:
    """A request in flight. Its transport fills it in, and then calls `end`."""

    def __init__(
        self, request: FetchRequest, endpoint: Endpoint, on_end: Callable[["Transfer"], None]
    ) -> None:
        self.request, self.endpoint = request, endpoint  # No other address may be connected to.
        self.sent_at = 0.0  # By the monotonic clock.
        self.received = 0  # Bytes.
        self.response: Response | None = None
        self.reply = Reply(request, times.now(), 0)
        self._began, self._on_end = time.monotonic(), on_end

    def note_sent(self, address: str) -> None:
        """`address` is empty where a proxy chose it."""
        self.sent_at, self.reply.address = time.monotonic(), address

    def open_response(self, head: HttpHead, buffers: BufferPool) -> None:
        request = self.request
        secrets = [find(head) for find in request.secrets]
        self.response = Response(
            head,
            None if request.in_memory else buffers,
            set().union(*secrets) if secrets else None,
            request.keep_body,
        )

    def end(self, fault: str = "", detail: str = "") -> None:
        reply = self.reply
        reply.ended = time.monotonic()
        reply.seconds, reply.sent = reply.ended - self._began, bool(self.sent_at)
        reply.fault, reply.detail, reply.response = fault, detail, self.response
        self._on_end(self)


class Transport(Protocol):
    def start(self, transfer: Transfer) -> None:
        """Must not block: the work goes on in callbacks of the task's `Poller`."""

    def abort(self, transfer: Transfer, fault: str, detail: str) -> None:
        """Ends the transfer now, with what has arrived."""

    def limit_sockets(self, count: int) -> None:
        """Closes idle connections to stay within this many."""

    def close(self) -> None: ...


class _Timing:
    """By the clock of `Transfers`."""

    __slots__ = ("began", "can_fail_over", "heard", "progress")

    def __init__(self, now: float, can_fail_over: bool) -> None:
        self.began = self.heard = now
        self.progress, self.can_fail_over = 0, can_fail_over


class Transfers:
    def __init__(
        self,
        transports: Mapping[str, Transport],
        poller: Poller,
        settings: Settings,
        capacity: int,
        sockets: int,
    ) -> None:
        """`transports` are by scheme."""
        self.capacity, self._sockets = capacity, sockets
        self._transports, self._poller, self._settings = transports, poller, settings
        self._active: dict[Transfer, _Timing] = {}
        self._ended: list[Transfer] = []
        self._received = 0
        # Counts only the time spent listening, so that our own delays time no server out.
        self._clock, self._ticked = 0.0, time.monotonic()
        self._next_check = self._starved_since = 0.0
        self._round_end, self._ends_early = inf, False

    def __len__(self) -> int:
        return len(self._active)

    @property
    def received(self) -> int:
        return self._received + sum(transfer.received for transfer in self._active)

    def start(self, request: FetchRequest, endpoint: Endpoint, can_fail_over: bool) -> Transfer:
        transfer = Transfer(request, endpoint, self._note_end)
        self._active[transfer] = _Timing(self._clock, can_fail_over)
        self._transport(transfer).start(transfer)
        return transfer

    def wait(self, seconds: float) -> list[Transfer]:
        """Moves what bytes there are, and gives the transfers that have ended."""
        until = time.monotonic() + seconds
        self._poller.wait(0 if self._ended else seconds)
        # Replies cost less CPU in a batch. With half of them in, the servers still have work.
        until = min(until, time.monotonic() + _BATCH_SECONDS)
        while 0 < len(self._ended) < len(self._active) and (left := until - time.monotonic()) > 0:
            self._poller.wait(left)
        now = time.monotonic()
        self._clock += min(now - self._ticked, _LONGEST_TICK)
        self._ticked = now
        if now >= self._next_check:
            self._next_check = now + _CHECK_EVERY
            for transfer, timing in list(self._active.items()):
                if fault := self._overdue(transfer, timing):
                    self._transport(transfer).abort(transfer, *fault)
        ended, self._ended = self._ended, []
        return ended

    @property
    def is_downloading(self) -> bool:
        """Whether the round's end would have to wait for a transfer."""
        ages = ((transfer, self._clock - timing.began) for transfer, timing in self._active.items())
        return any(age > GRACE and self._makes_headway(transfer, age) for transfer, age in ages)

    def wind_down(self, early: bool) -> None:
        """The round has ended: `early`, or else at its time limit."""
        self._round_end, self._ends_early = min(self._round_end, self._clock), early

    def carry_on(self) -> bool:
        """Takes back the round's early end, if a download holds the round all the same."""
        if is_held := self.is_downloading:
            self._round_end = inf
        return is_held

    def use_fewer_descriptors(self, cause: str) -> None:
        """For when something else in the process has used them up."""
        now = time.monotonic()
        self._starved_since = self._starved_since or now
        if now - self._starved_since > _MOST_STARVED and not self._active:
            raise WarcloopError(f"this machine cannot open a connection: {cause}")
        self._sockets = max(self._sockets // 2, len(self._active), 1)
        self.capacity = min(self.capacity, self._sockets)
        for transport in set(self._transports.values()):
            transport.limit_sockets(self._sockets)

    def close(self) -> None:
        for transfer in (*self._active, *self._ended):
            if transfer.response:
                transfer.response.close()
        for transport in set(self._transports.values()):
            transport.close()

    def _transport(self, transfer: Transfer) -> Transport:
        return self._transports[transfer.request.url.partition(":")[0]]

    def _note_end(self, transfer: Transfer) -> None:
        del self._active[transfer]
        self._ended.append(transfer)
        self._received += transfer.received
        if transfer.reply.fault != exchange.NO_DESCRIPTOR:
            self._starved_since = 0

    def _overdue(self, transfer: Transfer, timing: _Timing) -> tuple[str, str] | None:
        settings, age, response = self._settings, self._clock - timing.began, transfer.response
        progress = transfer.received + bool(transfer.sent_at)
        if progress != timing.progress:
            timing.progress, timing.heard = progress, self._clock
        if timing.can_fail_over and not progress and age > FAILOVER_SECONDS:
            return exchange.TIMEOUT, f"no connection in {FAILOVER_SECONDS:g} s"
        if self._clock - timing.heard > settings.timeout:
            return exchange.TIMEOUT, f"silent for {settings.timeout:g} s"
        if age > settings.stream_time and response and response.head.is_live_stream:
            return exchange.LIVE_STREAM, f"cut after {settings.stream_time:g} s"
        if age > settings.deadline:
            return exchange.DEADLINE, f"not done in {settings.deadline:g} s"
        return self._after_round_end(transfer, age) if self._clock >= self._round_end else None

    def _after_round_end(self, transfer: Transfer, age: float) -> tuple[str, str] | None:
        is_stream = bool(transfer.response and transfer.response.head.is_live_stream)
        is_in_grace = self._clock < self._round_end + GRACE and not (is_stream and self._ends_early)
        if is_in_grace or self._makes_headway(transfer, age):
            return None
        if not self._ends_early:
            if is_stream and age > self._settings.round_time:
                return exchange.LIVE_STREAM, "cut, as it outlasts a round"
            # Else a server that takes longer than a round to answer would never be heard.
            if transfer.request.host.failures >= MAX_TRIES - 1:
                return None
        return exchange.ROUND_END, ""

    def _makes_headway(self, transfer: Transfer, age: float) -> bool:
        response = transfer.response
        if not response or response.head.is_live_stream:
            return False
        length = min(response.head.content_length or inf, transfer.request.limit)
        rate = min(LEAST_RATE, length / self._settings.deadline)  # Or enough to meet its deadline.
        return response.received >= rate * age
