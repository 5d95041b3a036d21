"""Our addition: a transition that spans a whole burst."""

import numpy as np

from cosim_agents.rb_dqn.transitions import Transitions


def spanning(steps: Transitions, harmless_too: bool) -> Transitions:
    """Let the transition that began a burst lead to the next choice, and earn all that the forced ones did.

    Without `harmless_too`, this is only done for the bursts that made sensitive packets expire.
    """
    spanned = (steps.expired > 0) | harmless_too
    return steps._replace(end=np.where(spanned, steps.next_choice, steps.end)).without(spanned & steps.forced)
