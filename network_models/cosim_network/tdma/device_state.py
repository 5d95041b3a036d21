"""The state of RB-DQN's paper: type, arrival, deadline and buffer flag of each device, and then the slot."""

from cosim_network.compiling import inner
from cosim_network.dense import Vector
from cosim_network.memory import Rows
from cosim_network.tdma.features import due_slot
from cosim_network.tdma.state import Buffer, Point

PER_DEVICE = 4


def device_inputs(devices: int) -> int:
    """How many numbers the state of so many devices has."""
    return PER_DEVICE * devices + 1


@inner
def describe_devices(buffers: Rows[Buffer], point: Point, inputs: Vector) -> None:
    """Fill in (x, at, dt, eta) for each device, and then t. An access point with fewer devices leaves zeros.

    As in the paper, at and dt lie within the device's period; they are its first slot until a packet appears. Both
    are given as distances from the present slot, in deadlines, and t as a share of the periods' common cycle.
    """
    for index in range(len(inputs)):
        inputs[index] = 0
    for device in range(point.first, point.stop):
        buffer, at = buffers[device], (device - point.first) * PER_DEVICE
        arrived = due = point.slot - point.slot % buffer.period_slots
        if buffer.arrived_slot >= arrived:
            arrived, due = buffer.arrived_slot, due_slot(buffer)
        inputs[at] = buffer.media
        inputs[at + 1] = (point.slot - arrived) / buffer.deadline_slots
        inputs[at + 2] = (due - point.slot) / buffer.deadline_slots
        inputs[at + 3] = buffer.slots_left > 0
    inputs[-1] = point.slot % point.cycle_slots / point.cycle_slots
