"""Runs many errands at once, and starts each request when its host and its address allow.

An errand is a generator. It yields a `Request` and is sent the `Reply`, or None if the request
expired while it waited. It yields None to let the others have a turn.
"""

import heapq
import itertools
import time
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import TypeVar

from warcloop import times, urls
from warcloop.errors import WarcloopError
from warcloop.fetcher import exchange
from warcloop.fetcher.addresses import Endpoint, Guard
from warcloop.fetcher.client import LOCAL, STALE, Client, Transfer
from warcloop.fetcher.descriptors import Shares, exhausted
from warcloop.fetcher.exchange import Reply, Request
from warcloop.fetcher.files import write_error
from warcloop.fetcher.hosts import Gate, Host
from warcloop.fetcher.resolver import Resolver
from warcloop.fetchlist import MAX_WAIT
from warcloop.progress import Wait

Result = TypeVar("Result")
Steps = Generator[Request | None, Reply | None, Result]

MOST_HOSTS = 20_000  # Begun and not finished.
ROUTE_LIFETIME = 600.0
TICK = 0.1
_BATCH = 32  # Steps between two looks at the sockets; more would lengthen every pause.
_IN_TRANSIT = 0.5  # A request that was sent this long ago has reached its server.
_MOST_STARVED = 10.0  # Seconds without a descriptor before the task gives up.


@dataclass(slots=True, eq=False)
class _Job:
    steps: Steps[None]
    request: Request | None = None
    routes: dict[str, tuple[list[Endpoint], float]] = field(default_factory=dict)  # With expiry.
    gate: "Gate[_Job] | None" = None  # Whose turn it holds.
    fresh: bool = False  # Its kept-alive connection was closed under it.
    skipped: int = 0  # Addresses that refused this try's connection.


class Scheduler:
    def __init__(
        self,
        errands: Callable[[], Steps[None] | None],
        crowded: Callable[[], bool],
        client: Client,
        guard: Guard,
        shares: Shares,
        until: float,
        scratch: str,
    ) -> None:
        """`errands` gives the next host's, or None. While `crowded`, few more are begun."""
        self.received = 0
        self._errands, self._crowded, self._client, self._guard = errands, crowded, client, guard
        self._until, self._scratch = until, scratch
        self._capacity, self._sockets = shares.transfers, shares.sockets
        self._resolver = Resolver[_Job](shares.lookups, client.wake)
        self._live, self._more = 0, True
        self._ready: deque[_Job] = deque()
        self._alarms: list[tuple[float, int, _Job | Gate[_Job]]] = []
        self._order = itertools.count()
        self._flying: dict[Transfer, _Job] = {}
        self._busy: dict[Host, list[_Job]] = {}  # With those that wait for the host's turn.
        self._gates: dict[str, Gate[_Job]] = {}
        self._most_gates = 1024
        self._parked: deque[Wait] = deque(maxlen=5)
        self._next_sweep = self._starved_since = 0.0

    def step(self) -> bool:
        """Works for one tick at most. False when nothing is left to do."""
        now = time.time()
        if now < self._until:
            patience = self._start_some(now)
        else:
            patience, self._live, self._more = TICK, len(self._flying), False
        if not self._live and not self._more:
            return False
        for transfer, reply in self._client.wait(patience):
            self._land(transfer, reply)
        for job, answer in self._resolver.answers():
            self._looked_up(job, answer)
        if now >= self._next_sweep:
            self._next_sweep = now + TICK / 2
            self._sweep(time.time())
        return True

    def waits(self, count: int) -> tuple[Wait, ...]:
        found = list(self._parked)
        for when, _, waiter in heapq.nlargest(count, self._alarms):
            job = next(iter(waiter.waiting), None) if isinstance(waiter, Gate) else waiter
            if job and job.request:
                host, delay = job.request.host, job.request.delay
                why = host.reason_to_wait(delay) if job is waiter else "shared address"
                found.append(Wait(host.name, why, when))
        return tuple(found[-count:])

    def close(self) -> None:
        self._resolver.close()
        self._client.close()

    def _start_some(self, now: float) -> float:
        """Gives how long the sockets may then be waited for."""
        alarms, ready = self._alarms, self._ready
        while alarms and alarms[0][0] <= now:
            when, _, waiter = heapq.heappop(alarms)
            if not isinstance(waiter, Gate):
                ready.append(waiter)
            elif waiter.alarm == when:
                waiter.alarm = 0
                self._open(waiter, now)
        for _ in range(_BATCH):
            if len(self._flying) >= self._capacity:
                return TICK
            if ready:
                self._dispatch(ready.popleft())
            elif not self._admit():
                return min(TICK, alarms[0][0] - time.time()) if alarms else TICK
        return 0

    def _admit(self) -> bool:
        full = self._live >= MOST_HOSTS or (self._live >= self._capacity and self._crowded())
        if not self._more or full or self._resolver.busy:
            return False
        if steps := self._errands():
            self._live += 1
            self._resume(_Job(steps), None)
        else:
            self._more = False
        return True

    def _resume(self, job: _Job, reply: Reply | None) -> None:
        job.fresh, job.skipped = False, 0
        try:
            job.request = job.steps.send(reply)
        except StopIteration:
            self._live -= 1
        else:
            self._ready.append(job)

    def _dispatch(self, job: _Job) -> None:
        request, now = job.request, time.time()
        gate, job.gate = job.gate, None
        if request is None or request.expires < now:
            self._resume(job, None)
        elif endpoint := self._clear_to_start(job, request, now):
            if request.delay:
                wanted = self._gate(endpoint.address, now)
                if wanted is gate:
                    gate = None
                elif wanted.waiting or not wanted.take(now):
                    wanted.waiting.append(job)
                    self._open(wanted, now)
                    endpoint = None
                if endpoint:
                    job.gate = wanted
            if endpoint:
                self._busy[request.host] = []
                self._flying[self._client.start(request, endpoint, job.fresh)] = job
        if gate:
            gate.give_back(now)
            self._open(gate, now)

    def _clear_to_start(self, job: _Job, request: Request, now: float) -> Endpoint | None:
        """Where to connect now. Else None, and the job has been put where it must wait."""
        origin, host = urls.origin(request.url), request.host
        route, expires = job.routes.get(origin, (None, 0.0))
        if expires < now and (route := self._guard.route(origin)) is not None:
            job.routes[origin] = route, now + ROUTE_LIFETIME
        due = host.due(request.delay)
        if route == []:
            detail = f"{urls.host(origin)} has no address that may be fetched"
            self._resume(job, Reply(request, times.now(), times.now(), exchange.PRIVATE, detail))
        elif host in self._busy:
            self._busy[host].append(job)
        elif due - now > MAX_WAIT or due > self._until:
            if due - now > MAX_WAIT:
                self._parked.append(Wait(host.name, "parked", due))
            self._drop(job)
        elif due > now:
            self._set_alarm(due, job)
        elif route is None:
            self._resolver.ask(job, urls.host(origin))
        else:
            return route[0]
        return None

    def _drop(self, job: _Job) -> None:
        job.steps.close()
        self._live -= 1

    def _set_alarm(self, when: float, waiter: _Job | Gate[_Job]) -> None:
        heapq.heappush(self._alarms, (when, next(self._order), waiter))

    def _gate(self, address: str, now: float) -> Gate[_Job]:
        if address not in self._gates:
            if len(self._gates) >= self._most_gates:
                self._gates = {key: old for key, old in self._gates.items() if not old.idle(now)}
                self._most_gates = 1024 + 2 * len(self._gates)
            self._gates[address] = Gate()
        return self._gates[address]

    def _open(self, gate: Gate[_Job], now: float) -> None:
        """Hands an address's free turns to those that wait, and sees to the next time."""
        while gate.waiting and gate.take(now):
            job = gate.waiting.popleft()
            job.gate = gate
            self._ready.append(job)
        if gate.waiting and gate.free_at:
            when = gate.free_at[-1]
            if gate.all_back and (when > self._until or when - now > MAX_WAIT):
                while gate.waiting:
                    self._drop(gate.waiting.pop())
            elif not gate.alarm or when < gate.alarm:
                gate.alarm = when
                self._set_alarm(when, gate)

    def _leave_gate(self, job: _Job, request: Request, now: float) -> None:
        if gate := job.gate:
            job.gate = None
            gate.give_back(now + request.delay)
            self._open(gate, now)

    def _sweep(self, now: float) -> None:
        for transfer, reply in self._client.overdue():
            self._land(transfer, reply)
        # A slow answer must not keep the address's other hosts waiting.
        for transfer, job in self._flying.items():
            sent = transfer.sent
            if job.gate and sent and (transfer.response.lines or now - sent > _IN_TRANSIT):
                self._leave_gate(job, transfer.request, now)

    def _land(self, transfer: Transfer, reply: Reply) -> None:
        job, request, response = self._flying.pop(transfer), transfer.request, transfer.response
        self._ready.extend(self._busy.pop(request.host))
        self._leave_gate(job, request, reply.ended)
        self.received += response.block.size
        try:
            if response.write_error and not exhausted(response.write_error):
                raise write_error(f"a temporary file in {self._scratch}", response.write_error)
            if response.write_error or reply.fault in (LOCAL, STALE):
                self._again(job, reply, response.write_error)
            elif reply.sent or not self._try_next_address(job, reply):
                self._starved_since = 0
                self._resume(job, reply)
        finally:
            response.close()

    def _again(self, job: _Job, reply: Reply, error: OSError | None) -> None:
        """Repeats a request whose failure says nothing about its server."""
        if reply.sent:
            reply.request.host.rest(reply.started, reply.ended, reply.request.delay)
        if reply.fault == STALE:
            job.fresh = True
            self._ready.append(job)
        else:
            self._starved(job, (error and error.strerror) or reply.detail)

    def _starved(self, job: _Job, cause: str) -> None:
        """Something else has used up the descriptors: make do with fewer."""
        now = time.time()
        self._starved_since = self._starved_since or now
        if now - self._starved_since > _MOST_STARVED and not self._flying:
            raise WarcloopError(f"this machine cannot open a connection: {cause}")
        self._sockets = max(self._sockets // 2, len(self._flying), 1)
        self._capacity = min(self._capacity, self._sockets)
        self._client.limit_sockets(self._sockets)
        self._set_alarm(now + TICK, job)

    def _try_next_address(self, job: _Job, reply: Reply) -> bool:
        """After a failure to connect. One that was quick does not count while others remain."""
        route, _ = job.routes[urls.origin(reply.request.url)]
        route.append(route.pop(0))
        job.skipped += 1
        if reply.fault != exchange.CONNECT or job.skipped >= len(route):
            return False
        self._ready.append(job)
        return True

    def _looked_up(self, job: _Job, answer: list[str] | OSError) -> None:
        assert job.request
        origin, now = urls.origin(job.request.url), times.now()
        if not isinstance(answer, OSError):
            job.routes[origin] = self._guard.vet(answer, urls.port(origin)), now + ROUTE_LIFETIME
            self._ready.append(job)
        elif exhausted(answer):
            self._starved(job, answer.strerror or "")
        else:
            self._resume(job, Reply(job.request, now, now, exchange.DNS, answer.strerror or ""))
