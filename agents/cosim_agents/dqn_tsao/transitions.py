"""From a run's decisions to rewards and transitions, once each application's energy is known.

A visit is one application at one decision. `place` is its site + i * its time.
"""

from typing import NamedTuple

import numpy as np

from cosim_agents.dqn_tsao.pool import LATER, TO_CLOUD, TO_EDGE
from cosim_agents.learning.journal import last_rows, successors
from cosim_agents.learning.state import Arrays
from cosim_network.memory import Flags, Floats, Longs


class Transitions(NamedTuple):
    """A row per transition, which leads from one visit to another."""

    visit: Longs
    reward: Floats
    next_visit: Longs
    discount: Floats


def displaced_j(visit: Arrays, slot_s: float) -> Floats:
    """For each visit that took a channel, the saving of the first application that its site refused meanwhile.

    That is while its upload was expected to last, and within a slot's time.
    """
    place, choice, refused = visit["place"], visit["choice"], np.flatnonzero(visit["first_refused"])
    refused = refused[np.argsort(place[refused], kind="stable")]
    lost_j = np.append(visit["saving_j"][refused, visit["wish"][refused]], 0)
    first = place[refused].searchsorted(place)
    gap = np.append(place[refused], -1)[first] - place
    held_s = np.minimum(visit["upload_s"][np.arange(len(choice)), choice % LATER], slot_s * (1 - 1e-9))
    took = (choice == TO_EDGE) | (choice == TO_CLOUD)
    return np.where(took & (gap.real == 0) & (gap.imag <= held_s), lost_j[first], 0.0)


def saved_j(visit: Arrays, ended: Arrays) -> Floats:
    """At each application's last visit, what it saved against its device, by the energy that its tasks `ended` with."""
    row, last = last_rows(visit["app_id"], ended["app_id"]), successors(visit["app_id"])[1]
    spent_j = np.bincount(row[row >= 0], ended["energy_j"][row >= 0], len(last))
    return np.where(last, visit["local_j"], 0.0) - spent_j


def is_repeat(visit: Arrays) -> Flags:
    """Whether each visit's application has been there before."""
    repeat = np.ones(len(visit["app_id"]), bool)
    repeat[np.unique(visit["app_id"], return_index=True)[1]] = False
    return repeat


def along_the_line(visit: Arrays, reward: Floats, discount: float) -> Transitions:
    """The paper's: each of a site's decisions leads to its next one, and earns what comes of it.

    By Eq. 14, the reward of a second application is discounted once. It is itself no decision, and nor is a visit
    that had one action only.
    """
    line = np.lexsort((visit["priority"], visit["place"].imag))
    line = line[(~is_repeat(visit) & (visit["allowed"].sum(axis=1) > 1))[line]]
    again, done = successors(visit["app_id"])
    following, last = successors(visit["place"].real[line].astype(int))
    earned = np.where(done, reward, discount * reward[again])
    return Transitions(line, earned[line], line[following], np.where(last, 0.0, discount))


def along_each_application(visit: Arrays, reward: Floats, discount: float) -> Transitions:
    """Ours, for the switch `replan`: each application is an episode, in which waiting leads to its next visit."""
    again, done = successors(visit["app_id"])
    return Transitions(np.arange(len(again)), reward, again, np.where(done, 0.0, discount))
