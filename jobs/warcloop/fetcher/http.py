"""The transport for http and https: HTTP/1.1 on kept-alive connections."""

import base64

from warcloop import urls
from warcloop.fetcher import exchange
from warcloop.fetcher.connections import ConnectionPool, proxy_login
from warcloop.fetcher.framing import ResponseParser
from warcloop.fetcher.poller import READ, WRITE, Poller
from warcloop.fetcher.response import BufferPool
from warcloop.fetcher.transfers import Transfer
from warcloop.settings.model import Settings
from warcloop.warc.chunks import BodyPart

_READ_AT_ONCE = 256 << 10  # Then the other connections have their turn.


class HttpTransport:
    def __init__(
        self, settings: Settings, poller: Poller, buffers: BufferPool, sockets: int
    ) -> None:
        self.poller, self.buffers = poller, buffers
        self.connections = ConnectionPool(settings, poller, sockets)
        self.exchanges: dict[Transfer, _HttpExchange] = {}
        self.proxy_headers = {}
        if login := proxy_login(settings):
            token = base64.b64encode(":".join(login).encode()).decode()
            self.proxy_headers["Proxy-Authorization"] = f"Basic {token}"

    def start(self, transfer: Transfer) -> None:
        started = self.exchanges[transfer] = _HttpExchange(self, transfer)
        if started.reused:
            started.send()

    def abort(self, transfer: Transfer, fault: str, detail: str) -> None:
        self.exchanges[transfer].end(fault, detail)

    def limit_sockets(self, count: int) -> None:
        self.connections.limit(count)

    def close(self) -> None:
        self.connections.close()


class _HttpExchange:
    """Connects, sends the request, and reads the response."""

    def __init__(self, transport: HttpTransport, transfer: Transfer) -> None:
        self._transport, self._transfer, self._poller = transport, transfer, transport.poller
        request, pool = transfer.request, transport.connections
        origin = urls.origin(request.url)
        self._forwarded = pool.is_forwarded(origin)
        if self._forwarded:
            headers = request.headers | transport.proxy_headers
            self._unsent = request.to_bytes(request.url, headers, request.body)
        else:
            self._unsent = request.plain
        idle = pool.reuse(origin, transfer.endpoint)
        self.reused = idle is not None
        self._connection = idle or pool.connect(origin, transfer.endpoint, self.send)
        self._parser = ResponseParser(request.limit, self.reused)

    def send(self) -> None:
        connection, transfer = self._connection, self._transfer
        if connection.fault:
            return self.end(connection.fault, connection.detail)
        transfer.note_sent("" if self._forwarded else transfer.endpoint.address)
        try:
            while self._unsent:
                self._unsent = self._unsent[connection.send(self._unsent) :]
        except BlockingIOError:
            return self._poller.watch(connection.descriptor, WRITE, self.send)
        except ConnectionError as error:
            return self._store(self._parser.finish(str(error)))
        return self._poller.watch(connection.descriptor, READ, self._receive)

    def end(self, fault: str, detail: str) -> None:
        connection, transfer, pool = self._connection, self._transfer, self._transport.connections
        del self._transport.exchanges[transfer]
        self._poller.unwatch(connection.descriptor)
        self._poller.clear_timer(self._receive)
        if self._parser.reusable and not fault and not transfer.request.last:
            pool.keep(connection)
        else:
            pool.discard(connection)
        if transfer.response and not transfer.response.finish(cut=bool(fault)):
            fault, detail = exchange.MAX_SIZE, "cut, to mask a secret in a compressed body"
        transfer.end(fault, detail)

    def _receive(self) -> None:
        parser, transfer = self._parser, self._transfer
        parts: list[BodyPart] = []
        enough = transfer.received + _READ_AT_ONCE
        try:
            while not parser.done and transfer.received < enough:
                data = self._connection.receive()
                transfer.received += len(data)
                parts += parser.feed(data) if data else parser.finish()
            if not parser.done:  # TLS may hold bytes that the socket no longer shows.
                self._poller.set_timer(self._receive, 0)
        except BlockingIOError:
            pass
        except ConnectionError as error:
            parts += parser.finish(str(error))
        self._store(parts)

    def _store(self, parts: list[BodyPart]) -> None:
        parser, transfer = self._parser, self._transfer
        if (head := parser.head) and not transfer.response:
            if self._forwarded and head.status == 407:
                return self.end(exchange.PROXY, "the proxy answered 407")
            transfer.open_response(head, self._transport.buffers)
        if transfer.response:
            try:
                transfer.response.write(parts)
            except OSError as error:
                return self.end(exchange.NO_DESCRIPTOR, error.strerror or "")
        return self.end(parser.fault, parser.detail) if parser.done else None
