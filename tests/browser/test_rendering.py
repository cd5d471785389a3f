"""`--render` and `qa`, on small pages made for each rule."""

import json
import os
import re
import select
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import warcloop
from tests.support.replay import output_of, python_tools, replaywebpage
from tests.support.runs import COMMAND, by_url, cli, in_state, tables, wait_for, warcio_check, warcs
from tests.support.software import isolated
from tests.support.web import assert_polite
from warcloop.browser import chromium, tab
from warcloop.errors import WarcloopError

pytestmark = [pytest.mark.peers, pytest.mark.usefixtures("tools")]

A = "http://a.test/"
JSON = {"Content-Type": "application/json", "Access-Control-Allow-Origin": "*"}


def shell(script):
    """Large enough for a copy to be stored as a revisit."""
    return f"<!doctype html><div id=root></div><script type=module>{script}</script>{' ' * 4000}"


def renderings(run):
    found = (record for record in run.records(type="metadata") if "rendering" in record.fields)
    return {record.url: record.fields["rendering"] for record in found}


@isolated
def test_a_pages_requests_obey_every_rule_and_the_tables_follow_from_the_warcs(run, tmp_path):
    web = run.web
    web.add(A + "robots.txt", "User-agent: *\nDisallow: /private")
    web.add("http://cdn.test/robots.txt", "User-agent: *\nDisallow: /private")
    web.add(A + "moved", "", 302, {"Location": "/list.json"})
    web.add(A + "list.json", '["two", "photo.png"]', headers=JSON)
    web.add("http://cdn.test/lib.js", "window.lib = name => '/' + name")
    web.add(A + "worker.js", "fetch('/from-' + 'worker')")
    web.add(
        A,
        shell("""
            const tried = (url, options) => fetch(url, options).catch(() => {});
            await import("//cdn.test/" + "lib.js");
            const [next, photo] = await (await fetch("/moved")).json();
            root.innerHTML = `<a href=${lib(next)}>2</a><img src=${lib(photo)}>
                <a href="#/shop">shop</a><form action=/form><input name=q></form>
                <div style="height: 5000px"></div><p id=end>end</p>`;
            for (const url of ["/private", "//cdn.test/private", "/excluded"]) await tried(url);
            new Worker(lib("worker.js"));
            new IntersectionObserver(([e]) => e.isIntersecting && tried("/lazy")).observe(end);
            onhashchange = () => tried("/route-" + location.hash.slice(2));
            navigator.sendBeacon("/beacon", "x");
            tried("/beacon", {method: "POST", body: "x", keepalive: true});
            tried("/thing", {method: "DELETE"});
            document.forms[0].submit();"""),
    )
    web.add(A + "two", shell("await import('//cdn.test/' + 'lib.js'); location = lib('three')"))

    # Without a browser it is a gap, and what the closing lines say closes it.
    told = cli("crawl", A, "--exclude=excluded", *run.flags(0.05)).stderr
    assert "1 page that only a browser can show" in told
    cli(*re.search(r"warcloop (crawl .* --render auto)", told)[1].split())
    wanted = ["", "moved", "list.json", "two", "three", "photo.png", "worker.js", "from-worker"]
    wanted += ["lazy", "route-shop", "robots.txt"]
    cdn = ["http://cdn.test/lib.js", "http://cdn.test/robots.txt"]
    assert sorted(web.urls) == sorted([A + path for path in wanted] + cdn)
    assert_polite(web.log, 0.05)
    rows = by_url(run.snapshot)
    assert in_state(rows, "disallowed") == {A + "private", "http://cdn.test/private"}
    assert not any(run.snapshot.gaps().counts().values())
    assert "photo.png  (rendering)" in cli("explain", run.folder, A + "photo.png").stdout
    assert re.search("browser +rendered", cli("explain", run.folder, A).stdout)

    settings = {"exclude": ["excluded"], "render": "auto", "browser": "/no/browser"}
    again = warcloop.analyze(warcs(run.folder), seeds=[A], output=tmp_path / "again", **settings)
    for name in ("urls", "seeds", "captures"):
        assert tables(again)[name] == tables(run.snapshot)[name]
    warcio_check(run.folder)
    cli("verify", run.folder)

    web.log.clear()
    lacked = [json.loads(line)["url"] for line in cli("qa", run.folder, A).stdout.splitlines()]
    assert lacked == [A + "excluded", A + "private", "http://cdn.test/private"]
    assert not web.log


@isolated
def test_a_page_has_no_way_to_a_server_outside_the_allowed_addresses(run):
    with (
        socket.create_server(("127.0.0.2", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(address := tcp.getsockname())
        there = "{}:{}".format(*address)
        tries = f"""
            for (const way of [
                () => fetch("http://{there}/fetch"),
                () => fetch("http://{there}/post", {{method: "POST", body: "x"}}),
                () => fetch("/redirect"),
                () => new WebSocket("ws://{there}/"),
                () => new WebTransport("https://{there}/"),
                () => new EventSource("http://{there}/events"),
                () => importScripts("http://{there}/import.js"),
            ]) try {{ way() }} catch {{}}
            fetch("/ran-in-" + self.constructor.name);"""
        run.web.add("/tries.js", tries)
        run.web.add("/redirect", "", 307, {"Location": f"http://{there}/redirected"})
        links = ("preconnect", "dns-prefetch", "prefetch", "prerender", "stylesheet", "manifest")
        rules = json.dumps(
            {k: [{"urls": [f"http://{there}/{k}"]}] for k in ("prefetch", "prerender")}
        )
        page = "".join(f"<link rel={rel} href=http://{there}/{rel}>" for rel in links)
        page += f"""<script type=speculationrules>{rules}</script><script src=/tries.js></script>
            <iframe src=http://{there}/frame></iframe><img src=http://{there}/image>
            <video src=http://{there}/video autoplay></video><object data=http://{there}/o></object>
            <a id=a href=http://{there}/popup target=_blank ping=http://{there}/ping>a</a>
            <a id=d href=http://{there}/download download>d</a>
            <script type=module>
            new Worker("/tries.js"); new SharedWorker("/tries.js");
            navigator.serviceWorker.register("/tries.js");
            a.click(); d.click(); open("http://{there}/open");
            Navigator.prototype.sendBeacon.call(navigator, "http://{there}/beacon");
            const urls = ["stun:{there}", "turn:{there}", "turn:{there}?transport=tcp"];
            const iceServers = [{{urls, username: "u", credential: "c"}}];
            const one = new RTCPeerConnection({{iceServers}});
            const other = new RTCPeerConnection();
            one.createDataChannel("x");
            await one.setLocalDescription();
            await other.setRemoteDescription(one.localDescription);
            await other.setLocalDescription();
            await one.setRemoteDescription(other.localDescription);
            for (const [kind, more] of [["udp", ""], ["tcp", " tcptype passive"]])
                await one.addIceCandidate({{sdpMid: "0", candidate:
                    `candidate:1 1 ${{kind}} 9 {address[0]} {address[1]} typ host${{more}}`}});
            for (let n = 0; n < 5; n++) {{
                await fetch("/wait" + n);
                await new Promise(done => setTimeout(done, 300));
            }}
            location = "http://{there}/navigate";
            </script>"""
        run.web.add("/", page)
        # A loopback page is a secure context, and is not held back by the browser's own guards.
        rows = run.crawl(root := f"http://{run.web.endpoint}/", render="always")
        assert select.select([tcp, udp], [], [], 0)[0] == []
    scopes = [
        "Window",
        *(f"{kind}WorkerGlobalScope" for kind in ("Dedicated", "Shared", "Service")),
    ]
    assert {f"{root}ran-in-{scope}" for scope in scopes} | {root + "wait4"} <= set(run.web.urls)
    assert rows[f"http://{there}/fetch"]["state"] == "refused"
    assert f"http://{there}/navigate" in rows


@isolated
def test_posts_are_recorded_and_replay(run, tmp_path):
    def answer(hit):
        hit.respond(json.dumps(hit.body.decode()), headers=JSON)

    run.web.add(A + "api", answer)
    bodies = ['{"q":"a gull","all":true}', '{"q":"a tern","all":true}', "q=sea+bird"]
    script = f"""for (const body of {json.dumps(bodies)}) {{
        const type = body[0] == "{{" ? "json" : "x-www-form-urlencoded";
        const headers = {{"Content-Type": "application/" + type}};
        const options = {{method: "POST", body, headers}};
        root.append(await (await fetch("/api", options)).json() + ";");
    }}"""
    run.web.add(A, shell(script))
    run.web.add(A + "same", shell(script))
    run.web.add(A + "also", shell(script))
    run.crawl(A, A + "also", render="auto")
    rows = run.crawl(A + "same")
    assert renderings(run) == dict.fromkeys([A, A + "also", A + "same"], "rendered")
    assert [(hit.method, hit.body.decode()) for hit in run.web.hits(A + "api")] == [
        ("POST", body) for body in bodies
    ]
    assert rows[A + "api"]["reason"] == "HTTP 200, method POST"
    assert cli("qa", run.folder).stdout == ""

    def keys(text):
        return sorted(line.split()[0] for line in text.splitlines())

    theirs = output_of(python_tools() / "cdxj-indexer", "--post-append", *warcs(run.folder))
    assert keys(cli("export", run.folder, "cdxj").stdout) == keys(theirs)
    cli("export", run.folder, "wacz", "-o", tmp_path / "a.wacz")
    with replaywebpage(tmp_path / "a.wacz") as viewer:
        frame = viewer.open(A)
        frame.wait_for_function("root.childNodes.length == 3")
        assert frame.inner_text("#root") == "".join(f"{body};" for body in bodies)


@isolated
def test_a_page_that_hangs_crashes_or_eats_memory_costs_only_itself(run, monkeypatch):
    def kill_renderers(hit):
        for pid in descendants(os.getpid()):
            with suppress(OSError):
                if b"--type=renderer" in Path(f"/proc/{pid}/cmdline").read_bytes():
                    os.kill(int(pid), signal.SIGKILL)
        hit.respond("{}", headers=JSON)

    monkeypatch.setattr(chromium, "MOST_MEMORY", 600 << 20)
    eats = "const all = []; for (let n = 0; n < 40; n++) all.push(new Uint8Array(3e7).fill(1));"
    run.web.add(A + "eats", shell(eats + "for (;;) all[0][0]++"))
    run.web.add(A + "fine", shell("fetch('/' + 'data')"))
    run.web.add(A + "dies", shell("fetch('/' + 'kill')"))
    run.web.add(A + "kill", kill_renderers)
    run.web.add(A + "cheats", shell("String.prototype.toWellFormed = () => 7"))
    outcomes = {"cheats": "incomplete", "dies": "crash", "eats": "memory", "fine": "rendered"}
    run.crawl(*(A + name for name in outcomes), render="auto", runner="inline")
    assert renderings(run) == {A + name: outcome for name, outcome in outcomes.items()}
    assert A + "data" in run.web.urls
    assert run.snapshot.gaps().counts()["needs_browser"] == 3

    monkeypatch.setattr(tab, "TIME_LIMIT", 3)
    run.web.add(A + "hangs", shell("for (;;);"))
    rows = run.crawl(A + "hangs", runner="inline", exclude=["eats|dies"])
    assert rows[A + "hangs"]["reason"] == "HTTP 200, rendering: timeout: it stopped responding"


@isolated
def test_our_pauses_do_not_count_and_a_failed_file_is_made_good_by_the_next_run(run, monkeypatch):
    monkeypatch.setattr(tab, "TIME_LIMIT", 8)
    run.web.add(A, shell("if ((await fetch('/' + 'data')).ok) fetch('/' + 'more')"))
    run.web.add(A + "data", "", 503, {"Retry-After": "5"})
    rows = run.crawl(A, render="auto", runner="inline")
    assert rows[A]["reason"] == f"HTTP 200, rendering: incomplete: {A}data failed"
    run.web.add(A + "data", "{}", headers=JSON)
    run.crawl()
    assert A + "more" in run.web.urls
    assert not any(run.snapshot.gaps().counts().values())


@isolated
def test_auto_keeps_on_where_rendering_finds_more(run):
    script = """fetch("/" + "shared.json");
        for (const box of document.querySelectorAll("[data-gallery]"))
            new Image().src = `/photo-${box.dataset.gallery}.png`"""
    run.web.add("/site.js", script)
    for host in "ab":
        for n in range(40):
            gallery = f"<div data-gallery={n}></div>" if n % 16 == 15 else ""
            page = f"<p>{n}</p><a href=/{n + 1}>next</a>{gallery}<script src=/site.js></script>"
            run.web.add(f"http://{host}.test/{n}", page)
    sites = [{"match": "a.test", "render": "auto"}]
    run.crawl(A + "0", "http://b.test/0", site=sites, depth=50, fetch_tasks=2)
    assert [url for url in run.web.urls if "photo" in url] == [
        A + f"photo-{n}.png" for n in (15, 31)
    ]
    outcomes = renderings(run)
    assert len(outcomes) == 40
    assert list(outcomes.values()).count("rendered") < 12


@isolated
def test_a_page_that_polls_comes_to_an_end_and_max_urls_holds(run):
    poll = "(async () => { for (let n = 0; ; n++) await fetch(%s) })();"
    chat = "'//chat.test/poll?n=' + n, {mode: 'no-cors'}"
    run.web.add(A, shell(poll % "'/news?_=' + Date.now()" + poll % chat))
    run.crawl(A, render="auto")
    assert [sum(name in url for url in run.web.urls) for name in ("news", "poll")] == [3, 10]
    assert renderings(run) == {A: "rendered"}

    run.web.log.clear()
    run.web.add(A + "many", shell("for (const n of 'abcdef') fetch(n)"))
    rows = run.crawl(A + "many", max_urls=14 + 4)
    assert len(run.web.urls) == 4
    assert rows[A + "many"]["reason"].endswith("what it needs is beyond max_urls")


@isolated
def test_a_recrawl_renders_again_and_an_interrupted_one_leaves_no_browser(run):
    web = run.web
    web.add(A, "<div id=root></div><script src=app.js></script>")
    web.add(A + "app.js", "fetch('/' + 'list').then(answer => answer.text()).then(fetch)")
    web.add(A + "list", "old")
    run.crawl(A, render="auto")

    web.add(A + "list", lambda hit: hit.hang())
    command = [*COMMAND, "crawl", "--recrawl-after=1ms", *run.flags()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as crawl:
        wait_for(lambda: len(web.hits(A + "list")) == 2)
        started = descendants(crawl.pid)
        crawl.send_signal(signal.SIGINT)
        assert "Traceback" not in crawl.stderr.read()
    assert crawl.returncode == 130
    assert len(started) > 3
    wait_for(lambda: not any(map(is_running, started)))

    web.add(A + "list", "new")
    run.crawl()
    assert A + "new" in web.urls
    assert {record.url for record in run.records(type="revisit")} >= {A, A + "app.js"}
    assert cli("qa", run.folder).stdout == ""


def descendants(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [child for path in lists for child in path.read_text().split()]
    return children + [each for child in children for each in descendants(child)]


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@isolated
def test_one_sites_script_cannot_use_our_login_at_another(run, monkeypatch):
    monkeypatch.setenv("KEY", "a-long-secret")
    post = "fetch(`//${host}.test/api`, {method: 'POST', body: 'x'}).catch(() => {})"
    run.web.add(A, shell(f"for (const host of 'bc') {post}"))
    sites = [{"match": "b.test", "headers": {"X-Key": "env:KEY"}}]
    run.crawl(A, render="auto", site=sites, runner="local")
    assert [hit.url for hit in run.web.log if hit.method == "POST"] == ["http://c.test/api"]


@pytest.mark.parametrize("runner", ["local", "inline"])
@isolated
def test_mrjobs_runners_render_with_no_home_and_a_long_tmpdir_as_on_a_node(run, tmp_path, runner):
    hosts = ["http://a.test/", "http://d.test/"]
    run.web.add("/", shell("fetch('/items' + '.json')"))
    (deep := tmp_path / ("container" * 10)).mkdir()
    env = {"HOME": "/proc/none", "TMPDIR": str(deep)}
    cli("crawl", *hosts, "--render=auto", "-r", runner, "--fetch-tasks=2", *run.flags(), env=env)
    assert renderings(run) == dict.fromkeys(hosts, "rendered")
    assert {host + "items.json" for host in hosts} <= set(run.web.urls)
    assert not list(deep.iterdir())


@isolated
def test_a_browser_that_cannot_start_is_quoted(run, tmp_path):
    run.web.add(A, shell(""))
    (broken := tmp_path / "chrome").write_text("#!/bin/sh\necho 'no libnss3.so' >&2\nexit 127\n")
    broken.chmod(0o755)
    with pytest.raises(WarcloopError, match=r"cannot start .*: no libnss3\.so"):
        run.crawl(A, render="auto", browser=str(broken))


@isolated
def test_a_folder_that_was_moved_is_rendered_from_its_own_warcs(run, tmp_path):
    run.web.add(A, "<script src=/app.js></script>")
    run.web.add(A + "app.js", "fetch('/da' + 'ta')", headers={"Content-Type": "text/javascript"})
    run.crawl(A)
    run.folder, run.web.log[:] = run.folder.rename(tmp_path / "moved"), []
    assert json.loads(cli("qa", run.folder).stdout) == {"page": A, "url": A + "data"}
    run.crawl(render="always")
    assert run.web.urls == [A + "data"]
