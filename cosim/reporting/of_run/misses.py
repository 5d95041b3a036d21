"""The part of a run's report that says why tasks missed, and where."""

from collections import Counter
from collections.abc import Iterator

from cosim.reporting.content import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    VIOLET,
    Card,
    Cell,
    Chart,
    MissesMap,
    Section,
    Series,
    Table,
)
from cosim.reporting.of_run.outcomes import Cause, TaskTotals
from cosim.reporting.of_run.places import MOST_RANKED
from cosim.reporting.of_run.replay import Replay
from cosim.wording import NO_FIGURE, counted, percent, shown

_TITLE, _CAUSES = "Why tasks missed, and where", "Missed tasks by cause"
_FIGURES = ["Missed", "Miss rate", "Of all misses", "Main cause"]
_TARGETS = {
    "local": ("on their own device", ORANGE),
    "peer": ("on a peer", GREEN),
    "edge": ("on an edge server", BLUE),
    "cloud": ("in the cloud", VIOLET),
}
_WORDS = {
    "decision": "wait for a decision",
    "parents": "wait for parent tasks",
    "queue": "wait for a CPU",
    "run": "time on a CPU",
    "offline": "out of coverage",
    "left_map": "device left the map",
    "parent_failed": "parent task failed",
    "no_coverage": "no site in reach",
    "device_queue": "wait for a device's CPU",
    "device_cpu": "time on a device's CPU",
    "server_queue": "wait for a server's CPU",
    "server_cpu": "time on a server's CPU",
    "peer_queue": "wait for a peer's CPU",
    "peer_cpu": "time on a peer's CPU",
    "cloud_link": "link to the cloud",
    "cloud_cpu": "time on the cloud's CPU",
    "service": "wait for a service or a state",
    "uav_landed": "its UAV left to recharge",
    "no_channel": "no channel free",
}


def in_words(name: str) -> str:
    """A stage or a cause."""
    return _WORDS.get(name, name.replace("_", " "))


def target_words(target: str) -> str:
    """Where tasks with this target ran."""
    return _TARGETS[target][0] if target in _TARGETS else in_words(target)


def misses_sections(outcomes: TaskTotals, replay: Replay | None, causes: dict[str, int]) -> Iterator[Section]:
    """Without a tasks table, there are only the summary's `causes`."""
    missed = sum(each.total() for each in outcomes.by_target.values())
    if not missed:
        counts = dict(Counter(causes).most_common())
        series = Series(_CAUSES, list(map(in_words, counts)), list(counts.values()), ORANGE)
        yield Section(_TITLE, cards=[_chart([series])]) if causes else Section(_TITLE, "No task missed.")
        return
    targets = {name: outcomes.by_target.get(name, Counter()) for name in outcomes.targets}
    rows = [
        [target_words(name).capitalize(), *_figures(targets[name], tasks, missed)]
        for name, tasks in outcomes.targets.items()
    ]
    mapped = replay if replay and replay.tracks.missed.any() else None
    cards: list[Card] = [MissesMap()] if mapped else []
    cards += [Table(["Tasks that ran", *_FIGURES], rows, "Misses by where the task ran"), _causes_chart(targets)]
    servers = _server_rows(outcomes, replay, missed)
    if servers:
        cards.append(Table(["Server", *_FIGURES], servers[:MOST_RANKED], "Servers with the most misses"))
    if mapped:
        cards.append(_place_table(outcomes, mapped, missed))

    target, there = max(targets.items(), key=lambda item: item[1].total())
    text = (
        f"{missed:,} of {counted(sum(outcomes.targets.values()), 'task')} missed. "
        f"{percent(there.total() / missed, 0)} of those ran {target_words(target)}, "
        f"where the main cause was “{_label(there.most_common(1)[0][0])}”. "
    )
    if servers:
        server, own = max(outcomes.by_server.items(), key=lambda item: (item[1].total(), -item[0]))
        text += f"{_server_name(server, replay).text} had the most of any server: {own.total():,}."
    yield Section(_TITLE, text if servers else f"{text}None missed on a server.", cards)
    if len(servers) > MOST_RANKED:
        yield Section("Every server that had misses", cards=[Table(["Server", *_FIGURES], servers)], folded=True)


def _server_name(server: int, replay: Replay | None) -> Cell:
    label = f"Server {server}"
    return Cell(replay.server_name(server), find=label) if replay and replay.measures else Cell(label)


def _server_rows(outcomes: TaskTotals, replay: Replay | None, missed: int) -> list[list[str | Cell]]:
    ranked = sorted(outcomes.by_server.items(), key=lambda item: (-item[1].total(), item[0]))
    return [
        [_server_name(server, replay), *_figures(causes, outcomes.server_tasks[server], missed)]
        for server, causes in ranked
    ]


def _place_table(outcomes: TaskTotals, replay: Replay, missed: int) -> Table:
    rows: list[list[str | Cell]] = [
        [
            Cell(f"{rank}. {place.name}", find=place.site),
            *_figures(outcomes.by_place[place.number], place.tasks, missed),
        ]
        for rank, place in enumerate(replay.places.worst(), 1)
    ]
    caption = "Where the device was, wherever its task ran. The numbers are those on the map above."
    return Table(["Place", *_FIGURES], rows, "Places with the most misses", caption=caption)


def _figures(causes: Counter[Cause], tasks: int, all_missed: int) -> list[str]:
    missed = causes.total()
    main = _label(causes.most_common(1)[0][0]) if missed else NO_FIGURE
    return [shown(missed), percent(missed / tasks), percent(missed / all_missed), main]


def _causes_chart(targets: dict[str, Counter[Cause]]) -> Chart:
    causes = [cause for cause, _ in sum(targets.values(), Counter[Cause]()).most_common()]
    labels = list(map(_label, causes))
    return _chart(
        [
            Series(target_words(name), labels, [counts[cause] for cause in causes], _TARGETS.get(name, ("", GREY))[1])
            for name, counts in targets.items()
            if counts
        ]
    )


def _chart(series: list[Series]) -> Chart:
    caption = "A task that was too slow counts under what held it up longest."
    return Chart("causes", _CAUSES, "", series, kind="bars", caption=caption)


def _label(cause: Cause) -> str:
    return f"dropped: {in_words(cause.name)}" if cause.dropped else in_words(cause.name)
