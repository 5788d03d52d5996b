"""The ways to make a context smaller. A new strategy is one file and one line in this table."""

STRATEGIES = {
    "summary": "acon.compress.strategies.summary:Summary",
    "window": "acon.compress.strategies.window:Window",
    "mask": "acon.compress.strategies.mask:Mask",
    "hybrid": "acon.compress.strategies.hybrid:Hybrid",
    "offload": "acon.compress.strategies.offload:Offload",
    "observations": "acon.compress.strategies.shorten_results:ShortenResults",
}
"""Classes are named and not imported, so that reading acon.toml does not load the compressor."""
