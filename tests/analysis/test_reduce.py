import pytest

from warcloop.analysis.context import Context
from warcloop.analysis.reduce import Partition
from warcloop.analysis.work import AnalysisSpec
from warcloop.errors import WarcloopError


@pytest.mark.parametrize("order", [["a/2", "a/1"], ["b/1", "a/1"], ["a/1", "a/2", "a/1"]])
def test_input_that_is_not_sorted_is_refused(tmp_path, order):
    lines = [f"{x[0]}.test http://{x[0]}.test{x[1:]}\t1\t\t2001 L\n" for x in order]
    context = Context(AnalysisSpec(settings={}, as_of=0))
    assert list(Partition(context, 0, str(tmp_path)).reduce(sorted(lines)))
    with pytest.raises(WarcloopError, match="not sorted"):
        list(Partition(context, 0, str(tmp_path)).reduce(lines))
