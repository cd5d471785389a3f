"""`--dry-run`: the analysis that a command would launch, and what it would launch it on."""

from typing import Any

from msgspec import structs

from warcloop.analysis import plan
from warcloop.driver import repair, staleness
from warcloop.driver.analyzing import count_partitions
from warcloop.driver.request import CheckedCommand, stored_manifest
from warcloop.driver.workspace import Workspace
from warcloop.errors import UsageError
from warcloop.folder.manifest import Analysis
from warcloop.folder.snapshot import archives_in, unread_archives
from warcloop.mapreduce.launch import Launcher
from warcloop.storage import Entry, lease

CORE_SECONDS_PER_GB = 82  # Of gzipped real pages, as docs/performance.md measures them.


def describe(order: CheckedCommand, launcher: Launcher) -> dict[str, Any]:
    archives, base = _unread(order)
    slots, settings = launcher.slots, order.settings
    seeds, size = sum(batch.count for batch in order.seeds.batches), sum(e.size for e in archives)
    most = plan.weight(archives)
    if order.kind == "analyze":
        most = plan.batch_weight(plan.weight(order.archives), slots)
    tasks, left = [], archives
    while batch := plan.first_batch(left, most):
        tasks.append(len(plan.tasks_of(batch, slots, settings.map_tasks)))
        left = left[len(batch) :]
    core_hours = size / 1e9 * CORE_SECONDS_PER_GB / 3600
    return {
        "Inputs": len(archives),
        "Bytes": size,
        "Seeds": seeds,
        "Batches": len(tasks),
        "MapTasks": sum(tasks),
        "Partitions": count_partitions(archives, seeds, base, slots, settings),
        "Machines": launcher.machines,
        "Slots": slots,
        "EstimatedCoreHours": float(f"{core_hours:.2g}"),
        "EstimatedHours": float(f"{core_hours / slots:.2g}"),
    } | launcher.describe()


def _unread(order: CheckedCommand) -> tuple[list[Entry], Analysis | None]:
    """Also the analysis that they would join. Refuses a folder that a real run would refuse."""
    if lease.in_use(order.folder):
        raise UsageError(f"{order.folder} is in use by another warcloop process")
    state = stored_manifest(order.folder, order.kind)
    if state is None:
        return order.archives, None
    space = Workspace(order.folder, "", structs.replace(state, sources=order.sources))
    repair.lost_warcs(space, order.refetch_lost)
    base = None if staleness.must_read_all(order.settings, space) else state.analysis
    known = archives_in(order.folder, state, slice(None), slice(None))
    read = set(known).difference(unread_archives(order.folder, state, base))
    wanted = order.archives if order.kind == "analyze" else sorted({*known, *order.archives})
    return [entry for entry in wanted if entry not in read], base
