"""`cosim/Tasks-v0` and `cosim/Devices-v0`, in which an action decides one task.

A seat is one agent's place. `Tasks-v0` has a single seat, which takes every task. In `Devices-v0` each seat is held by
a device, and takes that device's tasks. A turn gives each seat at most one task of the kernel's batch.
"""
