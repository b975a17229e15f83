"""What a MadGraph banner says of its sample: process, polarisation, frame, amplitude and cuts."""

import re
from dataclasses import dataclass
from typing import Any

from polvbs.events.cuts import Cuts

_LEPTON = re.compile(r"(e|mu|ta|l\w*)[+-]?$|v(e|m|t|l\w*)~?$")
_JET = re.compile(r"(j|p|q)\w*~?$|[gudcs]~?$")
_ORDER = re.compile(r"(\w+(?:\^2)?)\s*(==|<=|=|>)\s*(\d+)(?![\w+-])")
_HELICITIES = {"0": {0}, "T": {-1, 1}, "L": {-1}, "-": {-1}, "R": {1}, "+": {1}}
# Run-card cuts that `Cuts` has no field for. Each is off at 0 or below.
_OTHER_CUTS = re.compile(
    r"(pt|dr|mm|e|deta)(j|l|jj|jl|ll|nl|[jl][1-4])max|pt([jl][1-4]|ll)min|xpt[jl]|missetmax|mmnl"
    r"|i?ht(j|[2-4])?(min|max)|eta[jl]min|xetamin|dsqrt_shat|xqcut|ktdurham|ptheavy"
)


def section(header: str, tag: str) -> str | None:
    """The text of one tag of a header, which need not be valid XML."""
    opening = re.search(rf"<{tag}(\s[^<>]*)?>", header, re.IGNORECASE)
    closing = opening and re.compile(rf"</{tag}\s*>", re.IGNORECASE).search(header, opening.end())
    if not opening or not closing:
        return None
    text = header[opening.end() : closing.start()]
    return text.replace("<![CDATA[", "").replace("]]>", "").strip("\n")


def run_card(header: str) -> dict[str, str]:
    lines = (re.split("[!#]", line)[0] for line in (section(header, "MGRunCard") or "").split("\n"))
    pairs = (line.rpartition("=") for line in lines)
    return {key.strip().lower(): value.strip().lower() for value, sign, key in pairs if sign}


def number(text: str | None) -> float:
    """A number as Fortran spells it, or NaN."""
    try:
        return float((text or "").lower().replace("d", "e"))
    except ValueError:
        return float("nan")


def _commands(card: str | None) -> list[str]:
    lines = (card or "").replace("\\\n", "").replace(";", "\n").split("\n")
    return [" ".join(line.partition("#")[0].split()) for line in lines]


def _products(step: str) -> list[str]:
    """The outgoing particles of one step, such as `p p > w+ j QCD=0 / h @1`."""
    return re.split(r"[/$@\[]", _ORDER.sub("", step).rpartition(">")[2])[0].lower().split()


@dataclass(frozen=True)
class _Leg:
    """An outgoing particle of the core process, and what it decays to."""

    name: str
    helicities: frozenset[int] | None
    daughters: tuple[str, ...]

    @property
    def is_boson(self) -> bool:
        return bool(re.match(r"(w\w*[+-]?|z|v)$", self.name))

    @property
    def state(self) -> str:
        """L, T, X for unpolarised, or ? for anything else."""
        states = {None: "X", frozenset({-1, 0, 1}): "X", frozenset({-1, 1}): "T"}
        return (states | {frozenset({0}): "L"}).get(self.helicities, "?")


def _legs(line: str) -> list[_Leg]:
    core, *steps = re.sub(r"[()]", " ", re.sub(r",(?=[^{}]*})", "", line)).split(",")
    decays: dict[str, list[tuple[str, ...]]] = {}
    for step in steps:
        parent = step.partition(">")[0].strip().lower().partition("{")[0]
        decays.setdefault(parent, []).append(tuple(_products(step)))
    legs = []
    for token in _products(core):
        name, brace, states = token.partition("{")
        letters = states.rstrip("}").upper().replace("+1", "+").replace("-1", "-")
        helicities = frozenset().union(*(_HELICITIES.get(letter, {9}) for letter in letters))
        # Like particles take their decays in order, and share a single one.
        waiting = decays.get(name, [()])
        daughters = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        legs.append(_Leg(name, helicities if brace else None, daughters))
    return legs


def _polarisation(legs: list[_Leg]) -> str | None:
    """A `Polarisation`, ? for one that has no such name, or `None` if unpolarised."""
    if all(leg.state == "X" for leg in legs):
        return None
    bosons = [leg for leg in legs if leg.is_boson]
    summed = [leg for leg in bosons if leg.state == "X"]
    hadronic = all(leg.daughters and not _LEPTON.match(leg.daughters[0]) for leg in summed)
    name = "".join(sorted(leg.state for leg in bosons)).strip("X")
    return name if hadronic and name in ("LL", "LT", "TT", "L", "T") else "?"


def _frame(legs: list[_Leg], card: dict[str, str]) -> str | None:
    """The frame that `me_frame` names. Its indices count a decay's products, not its parent."""
    owners = [leg for leg in legs for _ in leg.daughters or (leg,)]
    outgoing = set(range(3, 3 + len(owners)))
    bosons = {index for index, leg in enumerate(owners, 3) if leg.is_boson}
    chosen = {int(index) for index in re.findall(r"\d{1,3}", card.get("me_frame", "1 2"))}
    if chosen in ({1, 2}, outgoing):
        return "partonic"
    return "ww" if chosen == bosons and sum(leg.is_boson for leg in legs) == 2 else None


def _order(line: str, legs: list[_Leg]) -> str | None:
    limits = {name.upper(): (sign, int(n)) for name, sign, n in _ORDER.findall(line.split(",")[0])}
    if "[" in line:
        return None
    if "QCD^2" in limits:
        exact = {("==", 2): "interference", ("==", 4): "qcd", ("<=", 4): "all"}
        return "ew" if limits["QCD^2"][1] == 0 else exact.get(limits["QCD^2"])
    (strong_sign, strong), (weak_sign, weak) = (limits.get(n, ("", 99)) for n in ("QCD", "QED"))
    if (strong == 0 and strong_sign != ">") or (weak_sign, weak) == ("==", len(legs)):
        return "ew"
    if sum(bool(_JET.match(leg.name)) for leg in legs) < 2 or len(legs) not in (4, 6):
        return None
    # Without limits, MadGraph keeps only the diagrams of the highest order in αs.
    return "qcd" if not limits or weak < len(legs) or strong_sign in ("==", ">") else "all"


def _amplitude(line: str, legs: list[_Leg], madspin: list[str]) -> str | None:
    core = _ORDER.sub("", line.split(",")[0])
    excluded = set(re.findall(r"[a-z]+", "".join(re.split(r"[/$]", core.lower(), maxsplit=1)[1:])))
    if "[" in line or excluded - {"t", "b"} or core.count(">") > 1:
        return None
    if any(re.match(r"set spinmode (none|bridge)", command) for command in madspin):
        return None
    if madspin or any(leg.daughters for leg in legs):
        return "resonant"
    return "full" if len(legs) == 6 and not any(leg.is_boson for leg in legs) else None


def _cuts(legs: list[_Leg], card: dict[str, str], madspin: bool) -> Cuts:
    def limit(key: str, applies: bool = True) -> float:
        value = number(card.get(key))
        return value if applies and 0 < value < 1e5 else 0.0

    def rapidity(key: str, applies: bool = True) -> float | None:
        return limit(key) if applies and 0 < limit(key) < 100 else None

    chained = [name for leg in legs for name in leg.daughters]
    direct = any(_LEPTON.match(leg.name) for leg in legs)
    from_decays = any(map(_LEPTON.match, chained))
    cut_decays = card.get("cut_decays", "f").strip(".").startswith("t")
    leptons = direct or (from_decays and cut_decays)
    # With more jets, MadGraph applies deltaeta to the two hardest, which `Cuts` cannot say.
    two_jets = sum(bool(_JET.match(name)) for name in (*chained, *(leg.name for leg in legs))) == 2
    return Cuts(
        lepton_pt=limit("ptl", leptons),
        lepton_eta=rapidity("etal", leptons),
        missing_pt=limit("misset", direct or from_decays),
        jet_pt=limit("ptj"),
        jet_eta=rapidity("etaj"),
        mjj=limit("mmjj"),
        delta_eta_jj=limit("deltaeta", two_jets),
        opposite_hemispheres=bool(limit("deltaeta", two_jets) or limit("xetamin", two_jets)),
        decay_jets=not madspin and (cut_decays or not any(map(_JET.match, chained))),
        delta_r_jj=limit("drjj"),
        delta_r_jl=limit("drjl", leptons),
        delta_r_ll=limit("drll", leptons),
        mll=limit("mmll", leptons),
        mass_window=limit("bwcutoff", bool(chained) or madspin) or None,
    )


def _agreed(values: list[Any]) -> Any:
    return values[0] if len(set(values)) == 1 else None


def banner_facts(header: str) -> dict[str, Any]:
    """The fields of `Sample` that a banner declares; none if the header is not one."""
    lines: list[str] = []
    model = "sm"
    for command in _commands(section(header, "MG5ProcCard")):
        if match := re.match(r"(generate|add process) (.{0,999}>.{0,9999})", command):
            lines = [*lines, match[2]] if match[1] == "add process" else [match[2]]
        elif match := re.match(r"import model(?:_v4)? (?:--\S+ )*(\S+)", command):
            model = match[1].rstrip("/").rpartition("/")[2]
            model = "sm" if re.fullmatch(r"(loop_)?sm(-(?!.*ckm).*)?", model) else model
    if not lines:
        return {}
    card, madspin = run_card(header), [c for c in _commands(section(header, "madspin")) if c]
    legs = [_legs(line) for line in lines]
    states = {_polarisation(one) for one in legs}
    facts = {
        "process": "; ".join(lines + [c for c in madspin if c.startswith("decay ")]),
        "model": model,
        "amplitude": _agreed(
            [_amplitude(*pair, madspin) for pair in zip(lines, legs, strict=True)]
        ),
        "order": _agreed([_order(*pair) for pair in zip(lines, legs, strict=True)]),
        "cuts": _cuts(legs[0], card, bool(madspin)) if card else None,
    }
    notes = []
    if states != {None} or "ms_pol_" in header:
        facts["frame"] = _agreed([_frame(one, card) for one in legs]) if card else None
        if facts["frame"] is None:
            notes.append("Its me_frame is none of the lab, partonic and WW frames.")
    if "?" in states or len(states) > 1:
        facts["amplitude"] = None
        notes.append("It is polarised, but not purely LL, LT, TT, L or T.")
    else:
        facts["polarisation"] = states.pop()
    others = [
        k for k, value in card.items() if _OTHER_CUTS.fullmatch(k) and 0 < number(value) < 1e5
    ]
    if number(card.get("deltaeta")) > 0 and not facts["cuts"].delta_eta_jj:
        others.append("deltaeta, between the two hardest jets")
    if others:
        notes.append(f"Its run card also cuts on {', '.join(others)}.")
    return facts | {"notes": tuple(notes)}
