"""Learning curves: a table, a picture, and TensorBoard's log where that is installed."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cosim.errors import CosimError
from cosim.folders import write_atomically
from cosim.traces.metrics import default_label, smoothed

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from tensorboard.summary import Writer

CURVES = "curves.csv"
_SHOWN = (
    "total_reward", "mean_response_s", "success_rate", "mean_energy_j", "ltt", "delay_slots", "media_delivery_ratio",
)  # fmt: skip


class Curves:
    """A row per episode. It begins with the first `kept` rows of those in the folder."""

    def __init__(self, folder: Path, kept: int, tensorboard: bool) -> None:
        self._folder = folder
        self.rows: list[dict[str, float]] = read_curves(folder).head(kept).to_dict("records") if kept else []
        if len(self.rows) < kept:
            raise CosimError(f"{folder / CURVES} has lost rows, so this training cannot be resumed.")
        self._board = _board_in(folder) if tensorboard else None

    def add(self, row: dict[str, float]) -> None:
        """Append an episode."""
        self.rows.append(row)
        if self._board:
            for name, value in row.items():
                self._board.add_scalar(name, value, len(self.rows))

    def recent(self, name: str) -> float:
        """The mean over the last ten episodes."""
        return float(np.mean([row[name] for row in self.rows[-10:]]))

    def table(self) -> pd.DataFrame:
        """All rows."""
        return pd.DataFrame(self.rows, columns=None if self.rows else ["episode", *_SHOWN])

    def save(self) -> None:
        """Write the table."""
        write_atomically(self._folder / CURVES, self.table().to_csv(index=False))

    def close(self) -> None:
        """Finish TensorBoard's log."""
        if self._board:
            self._board.close()


def _board_in(folder: Path) -> "Writer":
    from tensorboard.summary import Writer

    return Writer(str(folder / "tensorboard"))


def read_curves(folder: Path) -> pd.DataFrame:
    """The curves in a training's folder."""
    try:
        return pd.read_csv(folder / CURVES, engine="pyarrow")
    except (OSError, ValueError) as error:
        raise CosimError(f"Cannot read {folder / CURVES}: {error}") from None


def panels_of(curves: pd.DataFrame) -> dict[str, str]:
    """The four columns that are worth showing, with their labels."""
    names = [name for name in _SHOWN if name in curves and curves[name].notna().any()]
    return {name: default_label(name) for name in names[:4]}


def curves_figure(curves: pd.DataFrame, title: str) -> "Figure":
    """A Matplotlib figure of each episode, and of the moving mean."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 5.5), layout="constrained")
    figure.suptitle(f"Training of {title}, with exploration", parse_math=False)
    for axes, (name, label) in zip(figure.subplots(2, 2).flat, panels_of(curves).items(), strict=False):
        axes.plot(curves["episode"], curves[name], color="0.75", linewidth=0.7)
        axes.plot(curves["episode"], smoothed(curves[name]), color="#0b4f8a", linewidth=1.8)
        axes.set(xlabel="Episode", ylabel=label)
        axes.spines[["top", "right"]].set_visible(False)
    return figure
