"""Each step's totals and reward, and the run's figures that follow from them."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from typing import SupportsFloat

import numpy as np

from cosim.errors import CosimError
from cosim.plugins import OwnFunctions
from cosim.scenario.schema import Scenario
from cosim.traces.run_folder import Summary
from cosim_network.accrual import accrue, no_debts
from cosim_network.kernel.state import EMPTIED, EVENT_KINDS, HANDED_OVER, LANDED, MOVED, STATE_MOVED
from cosim_network.memory import Floats
from cosim_network.observations import StepResult
from cosim_network.tally import Tally, ratio
from cosim_network.tdma.interface import slot_figures, summed


class Scorer:
    """Fills in each step's `totals`, and keeps their sums."""

    def __init__(self, scenario: Scenario, functions: OwnFunctions) -> None:
        self.tally = Tally()
        self.reward = functions.load(scenario.reward) if scenario.reward else self._minus_cost
        """A function of a step's result, which callers may replace."""
        self._metrics = {name: functions.load(reference) for name, reference in scenario.metrics.items()}
        self._step_s = scenario.step_s
        self._debts = no_debts(scenario.step_s, scenario.steps)
        self._sums = defaultdict[str, float](int)
        self._extra_sums = defaultdict[str, float](int)
        self._metric_steps: Counter[str] = Counter()
        self._slot_sums = defaultdict[str, float](int)
        self._delay_weight = scenario.slots.delay_weight if scenario.slots else 0.0
        self._server_busy: Floats | float = 0.0
        self._recent: deque[tuple[float, int]] = deque(maxlen=math.ceil(60 / scenario.step_s))

    @property
    def tasks_created(self) -> int:
        """Tasks created so far."""
        return int(self._sums["tasks_created"])

    @property
    def recent_speed_mps(self) -> float:
        """The vehicles' mean speed over the last minute."""
        return ratio(*np.sum(self._recent, axis=0))

    def score(self, result: StepResult, teleports: int, in_flight: int, own: dict[str, float]) -> None:
        """Count a step, with the network's `own` sums for it."""
        devices, servers, sums = result.devices, result.servers, self._sums
        about = ~devices.parked
        vehicles, pedestrians, fields = np.bincount(devices.kind[about], minlength=3).tolist()
        speed_sum_mps = float(devices.speed_mps @ (devices.kind == 0))
        events = np.bincount(result.events["kind"], minlength=len(EVENT_KINDS)).tolist()
        created = result.created.records
        if result.step == 0:
            self._start_s = result.time_s
        cost_s, self._misses = accrue(self._debts, result.moment.state, result.step, created, result.outcomes)
        mean_load = float(servers.load.sum()) / len(servers.load)
        totals = result.totals
        totals.update(
            step=result.step,
            time_s=result.time_s,
            vehicles=vehicles,
            pedestrians=pedestrians,
            mean_speed_mps=ratio(speed_sum_mps, vehicles),
            teleports=teleports,
            covered_devices=int(np.count_nonzero(about & (result.access.site >= 0))),
            handovers=events[HANDED_OVER],
            tasks_created=result.created.rows,
            **self.tally.add(result.outcomes),
            accrued_cost_s=cost_s,
            idle_energy_j=own["idle_energy_j"],
            mean_age_s=ratio(own["age_area"], own["aged_s"]),
            batteries_emptied=events[EMPTIED],
            tasks_in_flight=in_flight,
            offered_cycles=float(created["cycles"].sum()),
            offered_bits=float(created["size_bits"].sum()),
            mean_load=mean_load,
            load_imbalance=own["load_imbalance"],
            server_moves=events[MOVED],
            moving_cost=result.moving_cost,
        )
        extra: dict[str, float] = {}
        if result.system.uavs:
            on_uavs = int(np.count_nonzero(result.outcomes["server"] >= result.system.ground_servers))
            served = int(np.count_nonzero(about & (result.access.site >= result.uavs.site[0])))
            extra |= {"flight_energy_j": own["flight_energy_j"], "uav_landings": events[LANDED]}
            extra |= {"uav_tasks": on_uavs, "uav_devices": served}
        if result.system.services:
            extra |= {"fetched_bits": own["fetched_bits"], "state_moves": events[STATE_MOVED]}
        else:
            del totals["cache_hit_rate"]
        totals.update(extra)
        _add(self._extra_sums, extra)
        if result.slots:
            counts = summed(result.slots.counts)
            totals.update(slot_figures(counts, self._delay_weight))
            _add(self._slot_sums, counts)
        for name in _SUMMED:
            sums[name] += totals[name]
        sums["steps"] += 1
        sums["age_area"] += own["age_area"]
        sums["aged_s"] += own["aged_s"]
        sums["devices"] += vehicles + pedestrians + fields
        sums["speed_mps"] += speed_sum_mps
        sums["edge_hz"] += float(servers.cpu_hz @ servers.cores)
        sums["device_hz"] += float(result.access.cpu_hz * result.access.cores @ about)
        self._server_busy = self._server_busy + servers.cpu_use
        self._recent.append((speed_sum_mps, vehicles))
        if result.step == 0 and (taken := self._metrics.keys() & {*totals, "reward"}):
            raise CosimError(f"The steps table already has a column `{taken.pop()}`. Give your metric another name.")
        totals.update(dict.fromkeys(("reward", *self._metrics), math.nan))

    def judge(self, result: StepResult) -> None:
        """Add the reward and the user's metrics to a step that was counted."""
        totals, sums = result.totals, self._sums
        totals["reward"] = _number("The reward", self.reward(result))
        if not math.isfinite(totals["reward"]):
            raise CosimError(f"At step {result.step}, the reward is {totals['reward']}.")
        sums["reward"] += totals["reward"]
        for name, metric in self._metrics.items():
            totals[name] = _number(f"The metric {name}", metric(result))
            if not math.isnan(totals[name]):
                sums[f"metric {name}"] += totals[name]
                self._metric_steps[name] += 1

    def summary(self) -> Summary:
        """The figures of the steps so far."""
        sums, steps = self._sums, self._sums["steps"]
        offered_hz = sums["offered_cycles"] / self._step_s
        tasks, extra = self.tally.summary(), dict(self._extra_sums)
        if "uav_tasks" in extra:
            extra["uav_share"] = ratio(extra.pop("uav_tasks"), self.tally.tasks)
            extra["uav_coverage"] = ratio(extra.pop("uav_devices"), sums["devices"])
        if "state_moves" not in extra:
            del tasks["cache_hit_rate"]
        return {
            "steps": steps,
            **tasks,
            **extra,
            "offered_load": ratio(offered_hz, sums["edge_hz"] + sums["device_hz"]),
            "offered_edge_load": ratio(offered_hz, sums["edge_hz"]),
            "offered_bps": ratio(sums["offered_bits"] / self._step_s, steps),
            "mean_cpu_use": ratio(float(np.mean(self._server_busy)), steps),
            "mean_load": ratio(sums["mean_load"], steps),
            "load_imbalance": ratio(sums["load_imbalance"], steps),
            "coverage": ratio(sums["covered_devices"], sums["devices"]),
            **{name: sums[name] for name in ("handovers", "server_moves", "moving_cost", "teleports")},
            **(slot_figures(self._slot_sums, self._delay_weight) if self._slot_sums else {}),
            **{name: sums[name] for name in ("idle_energy_j", "batteries_emptied")},
            "mean_age_s": ratio(sums["age_area"], sums["aged_s"]),
            "start_s": self._start_s,
            "total_reward": sums["reward"],
            "mean_vehicles": ratio(sums["vehicles"], steps),
            "mean_pedestrians": ratio(sums["pedestrians"], steps),
            "mean_speed_mps": ratio(sums["speed_mps"], sums["vehicles"]),
            "metrics": {name: ratio(sums[f"metric {name}"], self._metric_steps[name]) for name in self._metrics},
        }

    def _minus_cost(self, result: StepResult) -> float:
        """Scaled by the tasks created in an average step so far, which no offloading policy can change."""
        tasks_per_step = max(self._sums["tasks_created"] / self._sums["steps"], 1)
        totals, delay_weight = result.totals, result.system.objective.delay_weight
        # Delay is charged as it passes, the least energy of a miss at the deadline, and other energy when a task ends.
        accrued = totals["objective"] + self._misses + delay_weight * (totals["accrued_cost_s"] - totals["cost_s"])
        return -(accrued + result.moving_cost) / tasks_per_step - totals.get("ltt", 0)


_SUMMED = (
    "vehicles", "pedestrians", "teleports", "covered_devices", "handovers", "tasks_created", "offered_cycles",
    "offered_bits", "mean_load", "load_imbalance", "server_moves", "moving_cost", "idle_energy_j", "batteries_emptied",
)  # fmt: skip


def _add(sums: dict[str, float], values: Mapping[str, float]) -> None:
    for name, value in values.items():
        sums[name] += value


def _number(who: str, value: SupportsFloat) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, RuntimeError):
        raise CosimError(f"{who} must return one number, not {value!r:.60}.") from None
