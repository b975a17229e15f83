"""What a sample's events depend on besides its settings: the content of files and programs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from polvbs.core.fingerprints import file_fingerprint
from polvbs.core.store import key_of
from polvbs.detector.programs import Programs
from polvbs.detector.settings import Detector
from polvbs.generate.pdf import find_pdf
from polvbs.generate.settings import Generation
from polvbs.io.settings import Source
from polvbs.study.gathering import Job
from polvbs.study.generated import Generated


def _contents(paths: Iterable[Path]) -> list[str | None]:
    """A file that is missing is left for the stage itself to complain of."""
    return [file_fingerprint(path) if path.is_file() else None for path in paths]


def source_inputs(sources: Iterable[Source], folder: Path) -> list[str | None]:
    """Of every file that these samples read."""
    return _contents(path for source in sources for path in source.inputs(folder))


def generation_inputs(settings: Generation, folder: Path) -> list[str | None]:
    """Of the param card, and of the PDF members that are used."""
    pdf = find_pdf(settings.pdf).folder
    members = "*" if settings.pdf_weights else "*_0000.dat*"
    cards = [folder / settings.param_card] if settings.param_card else []
    return _contents([*cards, *sorted({*pdf.glob("*.info"), *pdf.glob(members)})])


def detector_inputs(detector: Detector) -> Iterator[str | None]:
    """Of a derived response, or of Delphes and its card."""
    if detector.file:
        yield from _contents([Path(detector.file)])
    if detector.response == "delphes":
        yield Programs.find(detector.delphes).fingerprint().hex()


def job_key(job: Job) -> str:
    """The key of a sample's reduced events. It is the same in any folder, on any machine."""
    if isinstance(job, Generated):
        inputs = generation_inputs(job.settings, job.folder)
    else:
        inputs = source_inputs(job.sources, job.folder)
    detectors = [list(detector_inputs(each)) for each in job.reduction.detectors.values()]
    return key_of(replace(job, folder=Path()), inputs, detectors)
