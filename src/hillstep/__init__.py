"""hillstep: a researcher has ideas; this package scores, keeps or reverts them and says when to stop.

From Python, `hillstep.open(workspace)` gives a run, and `hillstep.load(folder)` what `hillstep export` wrote.
"""

TYPE_CHECKING = False  # every command and every child imports this module, so it imports nothing
if TYPE_CHECKING:
    from hillstep.api import load as load
    from hillstep.api import open as open


def __getattr__(name: str) -> object:
    if name not in ("load", "open"):
        raise AttributeError(f"module 'hillstep' has no attribute '{name}'")
    from hillstep import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return [*globals(), "load", "open"]
