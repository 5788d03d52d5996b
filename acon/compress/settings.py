"""How the compressor works, apart from its guideline, model and budget."""

from acon.files import Settings


class CompressSettings(Settings):
    strategy: str = "summary"
