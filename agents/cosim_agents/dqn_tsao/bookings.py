"""For which slot a waiting application is booked.

A slot can serve only a few more applications than it has channels. If all that wait applied in every slot, the cost
of a slot would grow with the backlog. So each slot has room for so many at a site, and the rest take later ones.
"""

import numpy as np

from cosim_agents.dqn_tsao.pool import Pool
from cosim_network.actions import Admission
from cosim_network.admission import places_in_line
from cosim_network.memory import Flags, Floats
from cosim_network.observations import System

ROOM_PER_CHANNEL = 8


class Bookings:
    """The places in the coming slots of one run, numbered on from slot to slot at each site."""

    def __init__(self, system: System) -> None:
        sites = len(system.site_xy_m)
        self._room = np.append(np.ones(sites, int), sites) * ROOM_PER_CHANNEL * (system.radio.channels or 0)
        self._first_free = np.zeros(sites + 1, int)

    def admission(self, pool: Pool, waits: Flags, priority: Floats) -> Admission:
        """Book those that want to wait, by priority. One that cannot wait for its place is admitted now."""
        if not (waits.any() and self._room[0]):
            return Admission(waits[pool.of_task], priority[pool.of_task])
        site, slot, room = pool.site, pool.slot, self._room[pool.site]
        place = np.maximum(self._first_free[site], (slot.number + 1) * room) + places_in_line(site, waits, priority)
        slots = place // room - slot.number
        waits = waits & (slots <= slot.more) & (slots * slot.length_s < pool.spare_s)
        np.maximum.at(self._first_free, site[waits], place[waits] + 1)
        wait_s = slot.rest_s + (slots - 1) * slot.length_s
        return Admission(waits[pool.of_task], priority[pool.of_task], wait_s[pool.of_task])
