"""Writing results without replacing anything that polvbs did not write there itself."""

from collections.abc import Mapping
from pathlib import Path

from polvbs.core.errors import InputError
from polvbs.core.storage import atomic_path
from polvbs.report.results import Results

_REPORT_MARK = b"polvbs report"
_MARKS = {".json": b'"polvbs-results"', ".html": _REPORT_MARK, ".pdf": _REPORT_MARK}


def _check_replaceable(path: Path) -> None:
    if path.exists() and not (path.is_file() and _MARKS[path.suffix] in path.read_bytes()):
        raise InputError(f"{path} exists and is not a result of polvbs; choose another output.")
    for folder in path.parents:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, where the output needs a folder.")


def _write_all(files: Mapping[Path, bytes]) -> None:
    for path in files:
        _check_replaceable(path)
    for path, content in files.items():
        with atomic_path(path) as partial:
            partial.write_bytes(content)


def check_results_file(path: Path) -> None:
    """Refuse a place for results before any work is done."""
    if path.suffix != ".json":
        raise InputError(f"Results are written as JSON, so the name {path} must end in .json.")
    _check_replaceable(path)


def write_results(results: Results, path: Path) -> None:
    """Write the results alone."""
    _write_all({path: results.to_json().encode()})


def check_report_folder(folder: Path) -> None:
    """Refuse a place for a report before any work is done."""
    for name in ("results.json", "report.html", "plots/roc.pdf"):
        _check_replaceable(folder / name)
    for pattern in ("input_*", "templates_*", "scores", "luminosity"):
        for path in folder.glob(f"plots/{pattern}.pdf"):
            _check_replaceable(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write into {folder}: {error.strerror}.") from error


def write_report(results: Results, folder: Path) -> None:
    """Write the plots, the page and, last of all, the results."""
    from polvbs.report.page import render_page
    from polvbs.report.plots import draw_plots

    plots = draw_plots(results)
    files = {folder / "plots" / f"{name}.pdf": plot.pdf for name, plot in plots.items()}
    files[folder / "report.html"] = render_page(results, plots).encode()
    files[folder / "results.json"] = results.to_json().encode()
    _write_all(files)
