"""What is raised. Code that cannot be judged raises nothing: it is rejected, with its reason."""


class Error(Exception):
    """Any failure of the screener itself."""


class OptionError(Error, ValueError):
    """The binary refused an option."""


class ProcessError(Error):
    """The binary is missing, or its process gives no more answers."""
