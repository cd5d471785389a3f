"""Many transfers at once through libcurl, which only moves the bytes.

Redirects, cookies, authentication, decoding, look-ups and time limits are all ours, and every
header line is given. So the request on the wire is known without libcurl's slow debug callback.
"""

import contextlib
import os
import select
import socket
import time
from typing import Any
from urllib.parse import unquote

import pycurl

from warcloop import times, urls
from warcloop.fetcher import exchange
from warcloop.fetcher.addresses import Endpoint, plain
from warcloop.fetcher.descriptors import Shares, exhausted
from warcloop.fetcher.exchange import Reply, Request
from warcloop.fetcher.response import Response, Room
from warcloop.settings.model import Settings
from warcloop.settings.secrets import reveal

# Not faults of the try: the request is simply made again.
STALE = "stale"  # A kept-alive connection was closed under it.
LOCAL = "local"  # This machine had no socket to give.

_LONGEST_TICK = 0.25
_CA_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
)
_FAULTS = {
    pycurl.E_URL_MALFORMAT: exchange.BAD_URL,
    pycurl.E_COULDNT_RESOLVE_PROXY: exchange.PROXY,
    pycurl.E_COULDNT_CONNECT: exchange.CONNECT,
    pycurl.E_OPERATION_TIMEDOUT: exchange.TIMEOUT,
    pycurl.E_PARTIAL_FILE: exchange.DISCONNECT,
    pycurl.E_GOT_NOTHING: exchange.DISCONNECT,
    pycurl.E_SEND_ERROR: exchange.DISCONNECT,
    pycurl.E_RECV_ERROR: exchange.DISCONNECT,
}
_EVENTS = {
    pycurl.POLL_IN: select.POLLIN,
    pycurl.POLL_OUT: select.POLLOUT,
    pycurl.POLL_INOUT: select.POLLIN | select.POLLOUT,
}


class Transfer:
    """A request in flight. `began` and `heard` are on the client's clock."""

    def __init__(
        self, request: Request, endpoint: Endpoint, response: Response, clock: float, direct: bool
    ) -> None:
        self.request, self.endpoint, self.response = request, endpoint, response
        self.started = times.now()
        self.began = self.heard = clock
        self.progress = 0
        self.sent = 0.0  # When.
        self.fault = self.detail = ""  # Set where we, not libcurl, end it.
        self._direct = direct

    def open_socket(self, _purpose: int, peer: Any) -> socket.socket | int:
        if self.sent:
            self.fault = STALE  # libcurl would send it again at once, without the pause.
        elif self._direct and (str(plain(peer.addr[0])), peer.addr[1]) != self.endpoint:
            self.fault, self.detail = exchange.PRIVATE, f"{peer.addr[0]} was not vetted"
        else:
            try:
                return socket.socket(peer.family, peer.socktype, peer.protocol)
            except OSError as error:
                self.fault = LOCAL if exhausted(error) else exchange.CONNECT
                self.detail = error.strerror or ""
        return pycurl.SOCKET_BAD

    def about_to_send(self, *_: object) -> int:
        if self.sent:
            self.fault = STALE
            return pycurl.PREREQFUNC_ABORT
        self.sent = time.time()
        self.response.lines.clear()  # A proxy's answer to CONNECT.
        return pycurl.PREREQFUNC_OK


class Client:
    def __init__(self, settings: Settings, shares: Shares, room: Room) -> None:
        self.transfers: dict[pycurl.Curl, Transfer] = {}
        self._settings, self._room = settings, room
        self._options = _options(settings)
        self._http_proxy = bool(settings.proxy and not settings.proxy.lower().startswith("socks"))
        self._spare: list[pycurl.Curl] = []
        # Counts only the time spent listening, so that our own delays time no server out.
        self._clock, self._ticked = 0.0, time.monotonic()
        self._alarm: float | None = None
        self._poll = select.poll()
        self._bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)
        self._poll.register(self._bell, select.POLLIN)
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)
        self._multi.setopt(pycurl.M_TIMERFUNCTION, self._set_alarm)
        self._multi.setopt(pycurl.M_MAXCONNECTS, shares.sockets)
        self.limit_sockets(shares.sockets)

    def limit_sockets(self, count: int) -> None:
        """At the limit, libcurl closes the connection that has been idle longest."""
        self._multi.setopt(pycurl.M_MAX_TOTAL_CONNECTIONS, count)

    def wake(self) -> None:
        """Ends a `wait`, from any thread."""
        with contextlib.suppress(OSError):
            self._ringer.send(b"!")

    def start(self, request: Request, endpoint: Endpoint, fresh: bool) -> Transfer:
        curl = self._spare.pop() if self._spare else self._new_handle()
        room = None if request.in_memory else self._room
        response = Response(request.limit, room, request.secrets)
        transfer = Transfer(request, endpoint, response, self._clock, not self._settings.proxy)
        url, setopt = request.url, curl.setopt
        cut = url.index("/", 8)
        setopt(pycurl.URL, url[: cut + 1])
        if self._forwarded(url):
            setopt(pycurl.REQUEST_TARGET, url)
            curl.unsetopt(pycurl.CONNECT_TO)
        else:
            address, port = endpoint
            setopt(pycurl.REQUEST_TARGET, url[cut:])
            # A connection is reused only for the same name and the same CONNECT_TO.
            pin = f"::[{address}]:{port}" if ":" in address else f"::{address}:{port}"
            setopt(pycurl.CONNECT_TO, [pin])
        setopt(pycurl.HTTPHEADER, [line.encode() for line in request.headers])
        if request.body is None:
            setopt(pycurl.HTTPGET, 1)
        else:
            setopt(pycurl.POSTFIELDS, request.body)
        setopt(pycurl.FRESH_CONNECT, fresh)
        setopt(pycurl.FORBID_REUSE, request.last)
        setopt(pycurl.OPENSOCKETFUNCTION, transfer.open_socket)
        setopt(pycurl.PREREQFUNCTION, transfer.about_to_send)
        setopt(pycurl.HEADERFUNCTION, response.lines.append)
        setopt(pycurl.WRITEFUNCTION, response.write)
        self.transfers[curl] = transfer
        self._multi.add_handle(curl)
        return transfer

    def wait(self, seconds: float) -> list[tuple[Transfer, Reply]]:
        """Moves what bytes there are, and gives the transfers that have ended."""
        multi = self._multi
        if self._alarm is not None:
            seconds = min(seconds, self._alarm - time.monotonic())
        for descriptor, _ in self._poll.poll(max(seconds, 0) * 1000):
            if descriptor == self._bell.fileno():
                self._bell.recv(4096)
            else:
                multi.socket_action(descriptor, 0)
        now = time.monotonic()
        self._clock += min(now - self._ticked, _LONGEST_TICK)
        self._ticked = now
        if self._alarm is not None and self._alarm <= now:
            self._alarm = None
            multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
        _, good, bad = multi.info_read()
        ended = times.now()
        results = [(curl, 0, "") for curl in good] + bad
        return [self._end(curl, code, message, ended) for curl, code, message in results]

    def overdue(self) -> list[tuple[Transfer, Reply]]:
        """Ends the transfers that have been silent, or have gone on, for too long."""
        timeout, deadline = self._settings.timeout, self._settings.deadline
        late = []
        for curl, transfer in self.transfers.items():
            response = transfer.response
            progress = response.received + len(response.lines) + bool(transfer.sent)
            if progress != transfer.progress:
                transfer.progress, transfer.heard = progress, self._clock
            if self._clock - transfer.heard > timeout:
                transfer.fault, transfer.detail = exchange.TIMEOUT, f"silent for {timeout:g} s"
            elif self._clock - transfer.began > deadline:
                transfer.fault, transfer.detail = exchange.DEADLINE, f"not done in {deadline:g} s"
            else:
                continue
            late.append(curl)
        return [self._end(curl, 0, "", times.now()) for curl in late]

    def close(self) -> None:
        for curl, transfer in self.transfers.items():
            self._multi.remove_handle(curl)
            transfer.response.close()
        for curl in (*self.transfers, *self._spare):
            curl.close()
        self._multi.close()
        self._bell.close()
        self._ringer.close()

    def _forwarded(self, url: str) -> bool:
        """Whether a proxy is asked for the URL itself, and not for a tunnel."""
        return self._http_proxy and url.startswith("http:")

    def _new_handle(self) -> pycurl.Curl:
        curl = pycurl.Curl()
        for option, value in self._options.items():
            curl.setopt(option, value)
        return curl

    def _end(self, curl: pycurl.Curl, code: int, text: str, ended: float) -> tuple[Transfer, Reply]:
        self._multi.remove_handle(curl)
        transfer = self.transfers.pop(curl)
        # A spare handle must not keep a body alive through its callbacks.
        for option in (pycurl.WRITEFUNCTION, pycurl.OPENSOCKETFUNCTION, pycurl.PREREQFUNCTION):
            curl.unsetopt(option)
        self._spare.append(curl)
        request, response = transfer.request, transfer.response
        reply = Reply(request, transfer.started, ended, transfer.fault, transfer.detail)
        if transfer.sent:
            reply.sent = True
            response.finish()
        forwarded = self._forwarded(request.url)
        if forwarded and response.head and response.head.status == 407:
            reply.fault, reply.detail = exchange.PROXY, "the proxy answered 407"
            return transfer, reply
        if response.head:
            reply.response, reply.head = response, response.head
        if reply.sent and not forwarded:
            reply.address = transfer.endpoint.address
        if response.over_limit:
            reply.fault, reply.detail = exchange.MAX_SIZE, f"cut after {response.received} bytes"
        elif code and not reply.fault:
            reply.fault, reply.detail = self._fault(curl, transfer, code, text), text
        elif not response.head and not reply.fault:
            reply.fault, reply.detail = exchange.DISCONNECT, "closed within the response's head"
        return transfer, reply

    def _fault(self, curl: pycurl.Curl, transfer: Transfer, code: int, text: str) -> str:
        if transfer.sent:
            broken_chunk = code == pycurl.E_RECV_ERROR and "chunk" in text.lower()
            return (
                exchange.BAD_RESPONSE if broken_chunk else _FAULTS.get(code, exchange.BAD_RESPONSE)
            )
        secure = urls.origin(transfer.request.url).startswith("https")
        if self._settings.proxy and not (secure and curl.getinfo(pycurl.HTTP_CONNECTCODE) == 200):
            return exchange.PROXY
        return _FAULTS.get(code, exchange.TLS if secure else exchange.CONNECT)

    def _watch(self, event: int, descriptor: int, *_: object) -> None:
        if event in _EVENTS:
            self._poll.register(descriptor, _EVENTS[event])
        else:
            with contextlib.suppress(KeyError):
                self._poll.unregister(descriptor)

    def _set_alarm(self, milliseconds: int) -> None:
        self._alarm = None if milliseconds < 0 else time.monotonic() + milliseconds / 1000


def _options(settings: Settings) -> dict[int, Any]:
    """What is the same for every transfer."""
    options: dict[int, Any] = {
        pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
        pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
        pycurl.HTTP_TRANSFER_DECODING: 0,
        pycurl.HTTP_CONTENT_DECODING: 0,
        pycurl.NOSIGNAL: 1,
        pycurl.BUFFERSIZE: 128 << 10,
        pycurl.CONNECTTIMEOUT: 86400,
        # Empty values, unlike unset ones, keep libcurl from reading the environment.
        pycurl.PROXY: settings.proxy or "",
        pycurl.NOPROXY: "",
    }
    if not settings.proxy:
        # libcurl is given only addresses, and would walk its cache of them after every transfer.
        options[pycurl.DNS_CACHE_TIMEOUT] = 0
    elif settings.proxy_password:
        # A user in the proxy's URL would take an empty password with it.
        scheme, _, rest = settings.proxy.partition("://")
        user, _, server = rest.rpartition("@")
        options[pycurl.PROXY] = f"{scheme}://{server}"
        options[pycurl.PROXYUSERNAME] = unquote(user).encode()
        options[pycurl.PROXYPASSWORD] = reveal(settings.proxy_password).encode()
    if bundle := settings.ca_file or next(filter(os.path.exists, _CA_BUNDLES), None):
        # With a CAPATH besides, libcurl would parse the bundle again for every connection.
        options |= {pycurl.CAINFO: os.fsencode(bundle), pycurl.CAPATH: None}
    if settings.insecure:
        options |= {pycurl.SSL_VERIFYPEER: 0, pycurl.SSL_VERIFYHOST: 0}
    return options
