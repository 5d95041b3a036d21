"""Demand that varies over time, such as a rush hour."""

from itertools import pairwise
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import AfterValidator, Field, NonNegativeFloat

Points = list[tuple[NonNegativeFloat, Annotated[float, Field(ge=0, le=1000)]]]


def _in_order(points: Points) -> Points:
    if any(later[0] <= earlier[0] for earlier, later in pairwise(points)):
        raise ValueError("a profile is a list of [time_s, factor] whose times increase")
    return points


Profile = Annotated[Points, AfterValidator(_in_order)]
"""Pairs of a time since step 0 and a factor, which is linear between them and constant outside. Empty means 1."""


def factor_at(profile: Profile, time_s: ArrayLike) -> NDArray[np.float64]:
    """The profile's factor at these times since step 0."""
    times_s, factors = np.array(profile or [(0, 1)], float).T
    return np.interp(np.asarray(time_s, float), times_s, factors)
