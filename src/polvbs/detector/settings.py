"""The study's `[detector]` table."""

from typing import Literal

from polvbs.core.settings import Settings


class Detector(Settings):
    """What turns partons into reconstructed objects. Events that have them keep their own."""

    response: Literal["fast_cms", "none"] = "fast_cms"
    """A parametrised CMS-like response with radiation, or the partons as they are."""
