"""The error that the command line shows without a traceback."""


class AconError(Exception):
    """Something the user can put right. The message gives the cause and the remedy."""
