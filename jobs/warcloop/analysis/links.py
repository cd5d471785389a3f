"""A page's links: the processors find them, and each gets its route."""

from itertools import groupby
from typing import Any

from warcloop import urls
from warcloop.analysis import shuffle
from warcloop.analysis.work import Totals
from warcloop.crawldb.routes import Linker, PageRole
from warcloop.crawldb.schema import OutlinkRow
from warcloop.crawldb.states import StateRules
from warcloop.extract import builtin
from warcloop.processing import chain, plugins
from warcloop.processing.page import Page
from warcloop.processing.processor import Processor
from warcloop.settings import Settings
from warcloop.settings.sites import Sites

_ROLES = {"seed": PageRole.SEED, "prerequisite": PageRole.PREREQUISITE}


def link_finders(settings: Settings, sources: dict[str, str]) -> list[Processor]:
    users = plugins.load_processors(settings, sources)
    return [*builtin.extractors(settings), *users, *builtin.implied(settings)]


def analysis_chain(rules: StateRules, sources: dict[str, str]) -> chain.Chain:
    finders = link_finders(rules.settings, sources)
    return chain.Chain([finder for finder in finders if finder.stage == "analysis"], rules.sites)


def describe_processors(
    settings: Settings, sources: dict[str, str], totals: Totals, fetched: chain.Checkpoint
) -> dict[str, Any]:
    """Their part of the summary. States that only their own processor can join are joined here."""
    finders = chain.Chain(link_finders(settings, sources), Sites(settings))
    totals.processors = finders.merge(totals.processors, {})
    return finders.describe(finders.merge(totals.processors, fetched))


def linker_of(page: Page, seed: str, rules: StateRules) -> Linker:
    if page.verdict:
        return Linker(page.hops, seed, _ROLES.get(page.verdict, PageRole.INSIDE))
    role = "embed" if rules.settings.scope == "embeds" else "link"
    is_inside = rules.scope_rules.judge(page.url, page.hops, role)[0]
    return Linker(page.hops, seed, PageRole.INSIDE if is_inside else PageRole.OUTSIDE)


def obeys_nofollow(page: Page, rules: StateRules) -> bool:
    return page.nofollow and rules.sites.at(page.url).robots.policy != "ignore"


def add_links(page: Page, seed: str, rules: StateRules, output: shuffle.Output) -> None:
    url, linker, nofollow = page.url, linker_of(page, seed, rules), obeys_nofollow(page, rules)
    counted: set[str] = set()  # A page is one inlink, in however many ways it links.
    kept: list[tuple[str, str, str]] = []
    for number, (hop, targets) in enumerate(page.links.items(), 1):
        targets.pop(url, None)
        may_improve = linker.may_improve(hop)
        for source, run in groupby(targets, targets.__getitem__):  # A few runs hold them all.
            route, some = linker.route(url, hop, source, nofollow), list(run)
            if may_improve:
                kept += [(hop, source, text) for text in shuffle.joined(some)]
            if counted and (again := counted.intersection(some)):
                output.add_links(route, again)
                some = [target for target in some if target not in again]
            output.add_links(route, some, 1)
        if number < len(page.links):
            counted.update(targets)
    if kept:
        shard = output.shard(origin := urls.origin(url))
        is_long = sum([len(text) + len(source) for _, source, text in kept]) > shuffle.LINE_TEXT
        for links in ([each] for each in kept) if is_long else (kept,):
            output.add(OutlinkRow(url, origin, shard, linker, links, nofollow), shard)
