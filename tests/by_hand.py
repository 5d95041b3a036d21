"""What the tests that are worked out by hand share."""

import cosim

CAPPED = {"radio__max_spectral_efficiency_bps_hz": 1}
"""Every link then has 20 Mbit/s."""


def answering(action):
    class Fixed(cosim.Agent):
        def act(self, observation):
            return action(observation) if callable(action) else action

    return Fixed


def once(count=1, **kind):
    """`count` applications at step 0, and none later."""
    return {"per_step": [count] + [0] * 999, "size_bits": 2e6, "cycles": 1e8, "deadline_s": 100, **kind}


def by_id(run):
    return run.tasks.sort_values("task_id")
