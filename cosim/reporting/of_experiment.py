"""The report of a comparison, sweep or reproduction: the experiment's own tables and figures."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cosim.errors import CosimError
from cosim.experiments import tables
from cosim.experiments.experiment import NO_EVIDENCE, Experiment
from cosim.reporting.content import Report, Section, Table, counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NAMING_COLUMNS = ("Point", "Agent", "Weights")


def experiment_report(experiment: Experiment) -> Report:
    """The claims come first, and then each study."""
    notes = [NO_EVIDENCE] if experiment.quick else []
    for agent, runs in experiment.failures.groupby("agent", sort=False):
        notes.append(f"{len(runs)} of the runs of {agent} failed, so it lacks those means. results.csv says why.")
    figures = {}
    for name in experiment.figures:
        try:
            figures[name] = experiment.draw(name)
        except CosimError as error:
            notes.append(f"The figure {name} is left out. {error}")

    claims = tables.claims_table(experiment.claims)
    sections = [Section(claims.title, table=Table(claims.header, claims.rows, prose=True))] if claims.rows else []
    for study in experiment.sweep.studies if experiment.metrics else ():
        own = {name: figure for name, figure in figures.items() if experiment.figures[name].study == study}
        sections += _study_sections(experiment, study, own)
    facts = [counted(len(experiment.sweep.agents), "agent"), counted(len(experiment.results), "run")]
    return Report(experiment.title, " · ".join(facts), sections, notes)


def _study_sections(experiment: Experiment, study: str, figures: dict[str, "Figure"]) -> Iterator[Section]:
    means = tables.means_table(experiment, study, experiment.metrics)
    one_of_several = len(experiment.sweep.studies) > 1
    yield Section(f"Study: {study}" if one_of_several else "Results", means.title, _table(means), figures=figures)
    differences = tables.differences_table(experiment, study, experiment.metrics)
    if differences.rows and differences.header:
        text = "Where an interval takes in 0, these seeds do not tell the two agents apart."
        yield Section(differences.title, text, _table(differences), folded=one_of_several)


def _table(table: tables.Table) -> Table:
    return Table(table.header, table.rows, labels=sum(name in _NAMING_COLUMNS for name in table.header))
