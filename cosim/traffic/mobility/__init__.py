"""Traffic read from a user's file: SUMO's FCD output, a table of positions, or an ns-2 movement file.

A reader for each format gives `Samples`. These are joined into `Tracks`, which are cached, placed on a map, and
played back.
"""

from cosim.traffic.mobility.opening import ground_under, open_trace
from cosim.traffic.mobility.playback import Playback

__all__ = ["Playback", "ground_under", "open_trace"]
