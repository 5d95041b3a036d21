"""DQN-TSAO with our additions."""

from pydantic import Field, PositiveInt

from cosim_agents.dqn_tsao.method import DqnTsao


class DqnTsaoPlus(DqnTsao):
    """Our plus form of DQN-TSAO: it sees estimated costs, decides anew in each slot, and pays for any channel."""

    class Settings(DqnTsao.Settings):
        estimates: bool = True
        """Ours: in place of Eq. 12, show the task's estimated savings and delays, and its rank among its rivals."""
        replan: bool = True
        """Ours: a task that waits decides anew in each slot, and learns from its own future, not the next task's."""
        charge_winners: bool = True
        """Ours: a first application, too, pays for the task that it displaces."""
        discount: float = Field(0.95, ge=0, le=1)
        """Worth of a saving one slot later."""
        updates_per_slot: PositiveInt = 6
        """Gradient steps, of 128 decisions each."""
