"""Scientific workflows from Pegasus (DAX) and WfCommons, whose jobs have a runtime and exchange files."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from cosim.workload.dag_formats.tasks import BITS_PER_BYTE, ListedTask, amount, check_count
from cosim_maps.files import reading

REFERENCE_HZ = 1e9  # of the machine that a runtime was measured on, where the file does not say


class _Job(NamedTuple):
    cycles: float
    parents: list[str]
    input_bytes: dict[str, float]
    output_bytes: dict[str, float]


def read_dax(path: Path) -> dict[str, ListedTask]:
    """DAX 2 and DAX 3, which calls a file `name` and keeps the runtime in a profile."""
    with reading(path) as file:
        root = ElementTree.parse(file).getroot()
    if root.find("{*}dax") is not None or root.find("{*}dag") is not None:
        raise ValueError("it refers to other workflows with <dax> or <dag>; give one that lists all of its jobs")
    check_count(elements := root.findall("{*}job"))
    jobs = {}
    for name, job in zip(_unique(job.get("id", "") for job in elements), elements, strict=True):
        files: dict[str, dict[str, float]] = defaultdict(dict)
        for use in job.iterfind("{*}uses"):
            file_name, link = use.get("file") or use.get("name", ""), use.get("link", "")
            size = use.get("size", use.findtext("{*}metadata[@key='size']"))
            for side in ("input", "output") if link == "inout" else [link]:
                files[side][file_name] = amount(size, f"the size of {file_name} in job {name}")
        runtime_s = _runtime_s(job.get("runtime", job.findtext("{*}profile[@key='runtime']")), name)
        jobs[name] = _Job(runtime_s * REFERENCE_HZ, [], files["input"], files["output"])
    for child in root.iterfind("{*}child"):
        _job(jobs, child.get("ref", "")).parents.extend(each.get("ref", "") for each in child.iterfind("{*}parent"))
    return _tasks(jobs)


def read_wfcommons(text: str) -> dict[str, ListedTask]:
    """WfFormat 1.5, which keeps the structure apart from the measurements of one execution."""
    try:
        document = json.loads(text)
        if "specification" not in document["workflow"]:
            raise ValueError(f"it has WfCommons' format {document['schemaVersion']}; convert it to 1.5")
        specification, execution = document["workflow"]["specification"], document["workflow"].get("execution", {})
        check_count(tasks := specification["tasks"])
        sizes = {
            file["id"]: amount(file.get("sizeInBytes"), f"the size of {file['id']}")
            for file in specification.get("files", ())
        }
        speeds_hz = {
            machine["nodeName"]: amount(speed, f"the speed of {machine['nodeName']}") * 1e6
            for machine in execution.get("machines", ())
            if (speed := machine.get("cpu", {}).get("speedInMHz"))
        }
        runs = {str(run["id"]): run for run in execution.get("tasks", ())}
        jobs = {}
        for name, task in zip(_unique(str(task["id"]) for task in tasks), tasks, strict=True):
            run = runs.get(name, {})
            speed_hz = speeds_hz.get(next(iter(run.get("machines", ())), None), REFERENCE_HZ)
            inputs, outputs = (
                {file: sizes[file] if sizes else math.nan for file in task.get(side, ())}
                for side in ("inputFiles", "outputFiles")
            )
            cycles = _runtime_s(run.get("runtimeInSeconds"), name) * speed_hz
            jobs[name] = _Job(cycles, list(map(str, task.get("parents", ()))), inputs, outputs)
        for name, task in zip(jobs, tasks, strict=True):
            for child in task.get("children", ()):
                _job(jobs, str(child)).parents.append(name)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not valid JSON: {error.msg}") from None
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"it is not a complete WfCommons workflow ({error!r})") from None
    return _tasks(jobs)


def _unique(names: Iterable[str]) -> list[str]:
    seen: dict[str, None] = {}
    for name in names:
        if name in seen:
            raise ValueError(f"two jobs have the id {name!r}")
        seen[name] = None
    return list(seen)


def _job(jobs: dict[str, _Job], name: str) -> _Job:
    if name not in jobs:
        raise ValueError(f"the child {name!r} is not one of the jobs")
    return jobs[name]


def _runtime_s(value: object, job: str) -> float:
    if value is None:
        raise ValueError(f"job {job} has no runtime, so its work is not known")
    return amount(value, f"the runtime of job {job}")


def _tasks(jobs: dict[str, _Job]) -> dict[str, ListedTask]:
    """A file travels from the job that wrote it. One that no job wrote is input from the device."""
    writers = defaultdict(set)
    for name, job in jobs.items():
        for file in job.output_bytes:
            writers[file].add(name)
    nothing = 0.0 if any(job.input_bytes for job in jobs.values()) else math.nan

    tasks = {}
    for name, job in jobs.items():
        input_bytes, passed_bytes, parents = nothing, dict.fromkeys(job.parents, nothing), set(job.parents)
        for file, size in job.input_bytes.items():
            # Many jobs may write a file of the same name, each for its own children.
            senders = writers[file] & parents
            if not senders and len(writers[file]) == 1 and file not in jobs[next(iter(writers[file]))].input_bytes:
                senders = writers[file]
            if not senders:
                input_bytes += size
            for sender in senders:
                written = jobs[sender].output_bytes[file]
                passed_bytes[sender] = passed_bytes.get(sender, 0) + (size if math.isnan(written) else written)
        passed_bits = {parent: size * BITS_PER_BYTE for parent, size in passed_bytes.items()}
        tasks[name] = ListedTask(input_bytes * BITS_PER_BYTE, job.cycles, passed_bits)
    return tasks
