"""The numbers of Grossi, Novak, Kerševan and Rebuzzi (arXiv:2008.05316), by row and column."""

from collections.abc import Mapping, Sequence

from polvbs.report.neutrino.records import Cell, Table

Rows = Mapping[str, Mapping[str, Cell | None]]


def _table(columns: Sequence[str], **rows: Sequence[float]) -> dict[str, dict[str, float]]:
    return {row: dict(zip(columns, values, strict=False)) for row, values in rows.items()}


_SAMPLES = "L", "T", "unpolarised", "full"
_WIDTHS = {
    "random": (0.122, 0.119),
    "selection1": (0.137, 0.135),
    "selection2": (0.125, 0.122),
    "selection3": (0.130, 0.128),
    "selection4": (0.098, 0.095),
    "binary": (0.105, 0.102),
    "regression": (0.076, 0.071),
    "truth": (0.104, 0.101),
}

PUBLISHED = {
    "table1": _table(
        _SAMPLES,
        selection1=(0.503, 0.544, 0.527, 0.551),
        selection2=(0.518, 0.580, 0.554, 0.576),
        selection3=(0.528, 0.553, 0.539, 0.564),
        selection4=(0.565, 0.645, 0.607, 0.638),
    ),
    "table2": _table(
        _SAMPLES,
        working_point=(0.497, 0.498, 0.500, 0.491),
        auc=(0.655, 0.716, 0.698, 0.717),
        correct_choices=(0.596, 0.651, 0.636, 0.650),
    ),
    "table3": {
        method: {"rest": rest, "longitudinal": own}
        | (
            {"fraction": 0.257}
            if method == "random"
            else {"relative": round(own / _WIDTHS["random"][1], 3)}
        )
        for method, (rest, own) in _WIDTHS.items()
    },
    "table4": _table(
        _SAMPLES,
        random=(0.440, 0.347, 0.359),
        selection1=(0.420, 0.303, 0.328),
        selection2=(0.401, 0.269, 0.305),
        selection3=(0.390, 0.274, 0.305),
        selection4=(0.370, 0.228, 0.275),
        binary=(0.357, 0.241, 0.270),
        regression=(0.277, 0.200, 0.217),
    ),
    "table5": _table(
        ("L_alone", "T_alone"),
        direct=(0.291, 0.262),
        direct_maos=(0.291, 0.261),
        indirect=(0.528, 0.605),
        indirect_maos=(0.436, 0.493),
    ),
    "table6": _table(
        ("training", "validation", "test"),
        unpolarised=(530_219, 530_219, 706_959),
        L=(264_052, 264_052, 352_070),
        T=(269_769, 269_769, 359_692),
        full=(535_236, 535_236, 713_648),
    ),
}


def table_of(
    title: str, caption: str, columns: Mapping[str, str], rows: Rows, key: str = ""
) -> Table:
    """A table of our numbers, with the paper's numbers, if `key` names one of its tables."""
    paper = PUBLISHED.get(key, {})
    cells = {
        name: {
            column: cell.model_copy(update={"paper": paper.get(name, {}).get(column)})
            for column, cell in row.items()
            if cell
        }
        for name, row in rows.items()
    }
    used = {c: heading for c, heading in columns.items() if any(c in row for row in cells.values())}
    return Table(title=title, caption=caption, columns=used, rows=cells)
