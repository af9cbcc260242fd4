"""The command line: arguments and printing, nothing else."""

import json
import os
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path

from hillstep.errors import Crash, UserError

USER_ERROR, FAILURE, INTERRUPTED = 2, 1, 130


def main(argv: Sequence[str] | None = None, root: Path | None = None) -> int:
    """`root` is the workspace. Without it, the nearest folder with a run_info.yaml is."""
    if sys.platform == "win32":
        print("hillstep runs on Linux and macOS. On Windows, run it inside WSL: `wsl --install`.", file=sys.stderr)
        return USER_ERROR
    from hillstep import workspace
    from hillstep.cli.arguments import parse

    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    args = parse(sys.argv[1:] if argv is None else argv)
    try:
        if args.command != "init":
            args.root = workspace.find((root or Path.cwd()).resolve())
        output = pkgutil.resolve_name(args.handler)(args)
        print(json.dumps(output.data) if args.json else output.text, flush=True)
        return int(output.status)
    except (UserError, Crash) as error:
        return _fail(args.json, str(error), USER_ERROR, getattr(error, "decision", None))
    except BrokenPipeError:  # the reader has gone, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILURE
    except OSError as error:
        return _fail(args.json, f"{error}\nNo finished trial is lost: mend that, and run the command again.", FAILURE)
    except KeyboardInterrupt:
        return _fail(args.json, "Interrupted. No finished trial is lost: run the command again to go on.", INTERRUPTED)


def script(command: str, path: str) -> None:
    """Runs a command for one of the scripts at the top of a workspace."""
    sys.exit(main([command, *sys.argv[1:]], Path(path).absolute().parent))


def _fail(as_json: bool, message: str, status: int, decision: str | None = None) -> int:
    print(f"hillstep: {message}", file=sys.stderr)
    if as_json:
        print(json.dumps({"error": message} | ({"decision": decision} if decision else {})))
    elif decision:
        print(decision)
    return status
