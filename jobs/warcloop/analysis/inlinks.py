"""Grouping a partition's links by their target, in the engine."""

from warcloop.crawldb.engine import Engine, RowSpool
from warcloop.crawldb.routes import RouteKind
from warcloop.crawldb.schema import LINKED_FROM_KEPT
from warcloop.crawldb.store import origin_sql

# A route's number sorts as `routes.order` does, within its group, which its high bits hold: its
# kind and its nesting. A seed's redirects are a group of which more than the best is kept.
_GROUP = 40
_REDIRECTS = 1
_SLICE = 150_000  # URLs whose lists of vias the engine, which cannot spill them, holds at once.
# All that the rules read of a route.
SHAPE = f"kind || ' ' || hops || ' ' || if(kind = {RouteKind.BARRED}, source, '')"
_PAIRS = "(select route, via, inlinks, unnest(string_split(targets, ' ')) as url from links)"


def group_links(engine: Engine, links: RowSpool, stands_out: str) -> None:
    """Makes three tables.

    `links` is the shuffle's lines, each with the number of its route. `found` has a row for each
    target, in order, with its best route. `shared` has more of the targets with several routes.
    """
    engine.create(
        "links",
        f"""select *, {SHAPE} as shape,
            (if(kind = {RouteKind.SEED} and hops != '', {_REDIRECTS}, 8 * kind + nesting)::bigint
                << {_GROUP})
            + row_number() over (order by distance, hops, seed, via, source) as route
        from {links.relation()}""",
    )
    engine.create(
        "found",
        f"""select *, {origin_sql("url")} as origin, {stands_out} as stands_out from (
            select url, min(route) as route,
            sum(inlinks)::bigint as inlinks,
            min(route) != max(route) as is_shared,
            min(route) >> {_GROUP} != max(route) >> {_GROUP}
                or min(route) >> {_GROUP} = {_REDIRECTS} as has_kinds
            from {_PAIRS} group by url order by url)""",
    )
    ((count, groups),) = engine.run(f"""select count(*),
        (select list(distinct route >> {_GROUP}) from links) from found where is_shared""")
    single = sorted(set(groups or ()) - {_REDIRECTS})
    best = ", ".join(f"min(route) filter (route >> {_GROUP} = {group})" for group in single)
    slices = -(-count // _SLICE)
    engine.create("shared", "select '' as url, [''] as vias, [0::bigint] as routes limit 0")
    for number in range(slices):
        engine.run(f"""insert into shared
            select url,
                coalesce(min(distinct via, {LINKED_FROM_KEPT}) filter (via != ''), []),
                [{best}] || coalesce(list(route) filter (route >> {_GROUP} = {_REDIRECTS}), [])
            from {_PAIRS}
            semi join (from found where is_shared and hash(url) % {slices} = {number}) using (url)
            group by url""")
