"""The JSON text in which every format that polvbs writes keeps its version and its sample."""

import json
from pathlib import Path

from polvbs.core.errors import InputError
from polvbs.core.settings import parse
from polvbs.core.storage import check_stamp, stamp
from polvbs.events.table import Sample

KEY = "polvbs"
_KIND, _VERSION = "events", 1


def sample_to_json(sample: Sample) -> str:
    facts = sample.model_dump(mode="json", exclude_none=True)
    return json.dumps(stamp(_KIND, _VERSION) | {"sample": facts})


def sample_from_json(text: str | bytes, path: Path) -> Sample:
    try:
        stored = dict(json.loads(text))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: the description of its sample is corrupt ({error}).") from error
    check_stamp(stored, _KIND, _VERSION, path)
    return parse(Sample, stored.get("sample", {}), f"{path}, in the description of its sample")
