"""A stop may reach a task at any moment of its life."""

import signal

import pytest

from warcloop.errors import WarcloopError
from warcloop.mapreduce import forks

pytestmark = pytest.mark.usefixtures("stops_interrupt")


def test_a_task_stopped_as_it_is_born_says_so_and_does_no_work(monkeypatch, capfd, tmp_path):
    run_task = forks._run_task

    def stopped_first(*arguments):
        signal.raise_signal(signal.SIGTERM)
        run_task(*arguments)

    monkeypatch.setattr(forks, "_run_task", stopped_first)
    with pytest.raises(WarcloopError, match="told to stop"):
        forks.run_all([(tmp_path / "worked").touch], 1)
    assert (capfd.readouterr().err, list(tmp_path.iterdir())) == ("", [])


def test_a_task_stopped_after_its_work_ends_quietly(monkeypatch, capfd, tmp_path):
    run_task = forks._run_task

    def stopped_last(*arguments):
        run_task(*arguments)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(forks, "_run_task", stopped_last)
    forks.run_all([(tmp_path / "worked").touch], 1)
    assert (capfd.readouterr().err, (tmp_path / "worked").exists()) == ("", True)
