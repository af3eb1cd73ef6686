"""The exceptions that apercu raises on purpose. Each message is one line: the cause, then the cure."""


class ApercuError(Exception):
    """Base of every error that apercu raises on purpose."""


class InputError(ApercuError, ValueError):
    """A file, array or option that cannot be used as given."""


class MissingExtraError(ApercuError, ImportError):
    """An optional dependency is needed and not installed."""

    def __init__(self, purpose: str, extra: str) -> None:
        super().__init__(
            f"{purpose} needs the '{extra}' extra: run `pip install \".[{extra}]\"` in apercu's folder"
        )


class ApercuWarning(UserWarning):
    """Something that did not stop the job, and that the user should know."""
