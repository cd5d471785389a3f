"""Users' processors in real jobs."""

import re
import subprocess
import sys

import pytest

from tests.support import warcs
from tests.support.runs import ROOT, cli
from tests.warc.tables import analyze, states
from warcloop import Snapshot, UsageError

A = "http://a.test/"
TALLY = """
from warcloop import Processor, Result

class Tally(Processor):
    def should_process(self, page):
        return page.status == 200

    def process(self, page):
        self.state[page.url] = len(self.restored)
        if page.url.endswith("3"):
            raise ValueError("three")
        if page.url.endswith("4"):
            return Result.FINISH

    def report(self):
        return self.state
"""


def pdf(url, *targets):
    body = "%PDF-1.4 " + "".join(f"<< /S /URI /URI ({target}) >>" for target in targets)
    return warcs.response(url, body, headers={"Content-Type": "application/pdf"})


@pytest.fixture
def tally(tmp_path):
    (tmp_path / "tally.py").write_text(TALLY)
    return [{"class": f"{tmp_path}/tally.py:Tally"}]


@pytest.fixture
def worked(tmp_path):
    """The docs' own example, and an archive for it."""
    text = (ROOT / "docs/processors.md").read_text()
    for language, name in (("python", "my_rules.py"), ("toml", "crawl.toml")):
        (tmp_path / name).write_text(re.search(f"```{language}\n(.*?)```", text, re.S)[1])
    records = [pdf(A + "a.pdf", "x", "y", "z"), pdf(A + "drafts/b.pdf", "d"), warcs.response(A)]
    return warcs.write_warc(tmp_path / "a.warc.gz", records)


def queued(snapshot):
    return {url.removeprefix(A) for url, state in states(snapshot).items() if state == "queued"}


def test_the_docs_worked_processor(tmp_path, worked):
    cli("analyze", worked, "-o", tmp_path / "out", "--config", tmp_path / "crawl.toml")
    snapshot = Snapshot(tmp_path / "out")
    assert queued(snapshot) == {"x", "y"}
    assert snapshot.summary()["processor_reports"] == {"PdfLinks": "2 links in 1 PDFs"}


@pytest.mark.parametrize("guard", ['if __name__ == "__main__":', "if True:"])
def test_an_instance_from_a_script_reaches_the_tasks(tmp_path, worked, guard):
    call = "warcloop.analyze('a.warc.gz', output='out', processor=[PdfLinks(most=1)])"
    with (tmp_path / "my_rules.py").open("a") as script:
        script.write(f"\nimport warcloop\n{guard}\n    {call}\n")
    done = subprocess.run([sys.executable, "my_rules.py"], cwd=tmp_path, capture_output=True)
    if "__main__" in guard:
        assert done.returncode == 0, done.stderr
        assert queued(Snapshot(tmp_path / "out")) == {"x", "drafts/d"}
    else:
        assert b"must start under" in done.stderr


@pytest.mark.parametrize(("runner", "tasks"), [(None, 3), ("inline", 1), ("local", 2)])
def test_counts_state_and_errors_are_the_same_on_every_runner(
    tmp_path, tally, caplog, runner, tasks
):
    files = [
        [warcs.response(f"{A}{file}{n}", f"<a href=?{A}in{n}>") for n in range(5)] for file in "abc"
    ]
    snapshot = analyze(tmp_path, *files, processor=tally, runner=runner, map_tasks=tasks)
    summary = snapshot.summary()
    counts = {"headers": 15, "html": 15, "Tally": 15, "implied": 12}
    assert {name: count for name, count in summary["processors"].items() if count} == counts
    assert summary["processor_reports"] == {
        "Tally": {f"{A}{file}{n}": 0 for file in "abc" for n in range(5)}
    }
    samples = [{"url": f"{A}{file}3", "error": "ValueError: three"} for file in "abc"]
    assert summary["processor_errors"] == {"Tally": {"count": 3, "samples": samples}}
    assert "processor Tally failed on 3 pages" in caplog.text
    assert {path for path in queued(snapshot) if "?" not in path} == {f"in{n}" for n in range(4)}


@pytest.mark.long
def test_state_and_source_outlive_the_command(web, run, tmp_path, tally):
    for n in range(3):
        web.add(f"{A}{n}", f"<a href={n + 1}>")
    run.crawl(A + "0", processor=tally, rounds=2)
    assert run.snapshot.summary()["processor_reports"] == {"Tally": {A + "0": 0, A + "1": 1}}
    (tmp_path / "tally.py").unlink()
    run.crawl()
    summary = run.snapshot.summary()
    assert summary["processor_reports"] == {"Tally": {f"{A}{n}": n for n in range(3)}}
    assert summary["processors"]["Tally"] == 3
    run.crawl(user_agent="other")  # Every WARC is read again, and no page counts twice.
    summary = run.snapshot.summary()
    assert summary["processor_reports"] == {"Tally": {f"{A}{n}": 0 for n in range(3)}}
    assert summary["processors"]["Tally"] == 3


def test_implied_rules_nofollow_and_site_overrides_from_a_settings_file(tmp_path):
    (tmp_path / "crawl.toml").write_text(
        "[[implied]]\nregex = '(.*)/thumb/(.*)'\nformat = '$1/full/$2'\nremove_trigger = true\n"
        "[[site]]\nmatch = 'a.test/app/'\nprocessors.scripts.enabled = true\n"
    )
    body = "<img src=thumb/1.png><script>load('data.json')</script>"
    records = [warcs.response(A + path, body) for path in ("", "app/")]
    barred = {"X-Robots-Tag": "nofollow"}
    records.append(warcs.response(A + "n", "<a href=link><img src=embed>", headers=barred))
    snapshot = analyze(tmp_path, records, config=tmp_path / "crawl.toml")
    assert queued(snapshot) == {"full/1.png", "app/full/1.png", "app/data.json", "embed"}
    assert states(snapshot)[A + "link"] == "out_of_scope"


@pytest.mark.parametrize(
    ("source", "entry", "message"),
    [
        (TALLY, {"class": "p.py:Taly"}, "no class 'Taly'; did you mean 'Tally'"),
        (TALLY, {"class": "p.py:Result"}, "not a subclass of warcloop.Processor"),
        (TALLY, {"class": "p.py:Tally", "enabld": False}, "did you mean 'enabled'"),
        (TALLY, {"class": "p.py:Tally", "name": "html"}, "two processors are named 'html'"),
        (TALLY, {"class": "q.py:Tally"}, "cannot read the processor file"),
        (TALLY, {"class": "no.such:Tally"}, "No module named 'no'"),
        ("def (", {"class": "p.py:Tally"}, "SyntaxError"),
    ],
    ids=["class", "kind", "setting", "name", "file", "module", "syntax"],
)
def test_a_wrong_entry_is_refused_before_any_work(tmp_path, monkeypatch, source, entry, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.py").write_text(source)
    with pytest.raises(UsageError, match=message):
        analyze(tmp_path, [warcs.response(A)], processor=[entry])
    assert not (tmp_path / "out").exists()


def test_a_file_that_a_processor_leaves_open_is_written_when_the_command_ends(tmp_path):
    (tmp_path / "logs.py").write_text(
        "import warcloop\n"
        "class Logs(warcloop.Processor):\n"
        "    log = open('seen.txt', 'a')\n"
        "    def process(self, page):\n"
        "        print(page.url, file=self.log)\n"
    )
    (tmp_path / "logs.toml").write_text('[[processor]]\nclass = "logs.py:Logs"')
    archive = warcs.write_warc(tmp_path / "in.warc.gz", [warcs.response(A)])
    cli("analyze", archive, "-o", "out", "--config", "logs.toml", cwd=tmp_path)
    assert (tmp_path / "seen.txt").read_text() == A + "\n"
