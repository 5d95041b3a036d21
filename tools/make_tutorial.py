"""Make the tutorial's notebook and its figure from docs/tutorial.md. A test fails if the notebook is out of date."""

import contextlib
import tempfile
from pathlib import Path

import jupytext
from nbformat import NotebookNode

PAGE = Path(__file__).resolve().parent.parent / "docs" / "tutorial.md"
NOTEBOOK, FIGURE = PAGE.with_suffix(".ipynb"), PAGE.parent / "figures" / "tutorial.png"


def notebook() -> NotebookNode:
    """The page's text and code as cells."""
    made = jupytext.read(PAGE)
    made.metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    for number, cell in enumerate(made.cells):
        cell.id, cell.metadata = f"cell-{number}", {}  # random ids would change the file each time
    return made


def main() -> None:
    import cosim

    made, names = notebook(), {"__name__": "tutorial"}
    jupytext.write(made, NOTEBOOK)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for cell in made.cells:
            if cell.cell_type == "code":
                exec(cell.source, names)
        cosim.plots("results")["load"].savefig(FIGURE, dpi=110)


if __name__ == "__main__":
    main()
