"""A cost that no policy can get below, for the paper's setting."""

import math

import numpy as np

from cosim_network.memory import Floats
from cosim_network.observations import StepResult


def cost_bound_s(result: StepResult) -> float:
    """A lower bound on the mean cost of the tasks that a slot creates, or NaN where tasks do not arrive in slots.

    It lets them have the system to themselves, with no parents and no radio, and with every saving from merging.
    """
    tasks, system, compute = result.created, result.system, result.system.compute
    if not (system.slotted and tasks.rows):
        return math.nan
    edge_hz = float(result.servers.cpu_hz @ result.servers.cores) / max(1 - compute.common_work, 1e-9)
    cloud_s = tasks.size_bits / compute.cloud.rate_bps + compute.cloud.latency_s + tasks.cycles / compute.cloud.cpu_hz
    failure_s = compute.failure_factor * (tasks.deadline_s - tasks.created_s)
    run_s = tasks.cycles / (edge_hz + float(result.access.cpu_hz @ result.access.cores))
    return least_total_s(run_s, np.minimum(cloud_s, failure_s)) / tasks.rows


def least_total_s(run_s: Floats, elsewhere_s: Floats) -> float:
    """A lower bound on the sum of response times, if each task either queues for one CPU or takes `elsewhere_s`.

    One CPU that is as fast as all together does best with the shortest first. However many tasks it gets, they are
    no shorter than the shortest, and the others are no quicker than the quickest.
    """
    queued_s, spared_s = np.sort(run_s).cumsum().cumsum(), np.sort(elsewhere_s).cumsum()
    return float((np.append(0, queued_s) + np.append(0, spared_s)[::-1]).min())
