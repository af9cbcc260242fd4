"""Checks presets against the real tools: each flag against --help, then a whole iteration against a mock model.

    cd tests && python -m clients.check [--answer idea|question|429] [PRESET ...]

The tools must be on the PATH. Each gets an empty HOME, a dummy key and none of the caller's other variables.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from clients.mock import serving
from clients.setups import SETUPS, TITLE
from support.workspaces import toy_workspace

from hillstep import config

LIMITS = ["autoresearch.max_iterations=2", "agent.max_failures=1", "agent.max_wait_hours=0", "agent.turn_seconds=100"]


def environment(setup, home, url):
    home.mkdir()
    for name, text in setup.home.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text.replace("URL/", f"{url}/"))
    env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    proxies = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}
    env |= proxies | {name.lower(): value for name, value in proxies.items()}
    env |= {"HOME": str(home), "LANG": "C.UTF-8", "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring"}
    return env | {k: v.replace("URL", url) for k, v in setup.env.items()}


def check(preset, folder, answer):
    """What was found, and whether all of it is as it should be."""
    setup, workspace = SETUPS[preset], toy_workspace(folder / "workspace")
    flags = re.findall(
        r"'(--?[\w-]+)'", str(config.compose(workspace.root, {}, [f"agent={preset}"])["agent"]["command"])
    )
    script = (lambda scratch: ["Shall I go on?"]) if answer == "question" else setup.script
    with serving(script, limited=answer == "429") as server:
        options = {"env": environment(setup, folder / "home", server.url), "cwd": workspace.root, "text": True}

        def output(*command):
            return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=300, **options)

        version, manual = output(preset, "--version"), output(preset, *setup.help)
        listed = re.findall(r"--?[\w-]+", manual.stdout + manual.stderr)
        done = output(*workspace.command("run", "--json", f"agent={preset}", f"agent.model={setup.model}", *LIMITS))
    (folder / "requests.json").write_text(json.dumps(server.requests, indent=1))
    result = json.loads(done.stdout)
    last, (record,) = result["trials"][-1], result["agents"]
    found = {
        "version": re.search(r"\d+\.\d+\.\d+", version.stdout)[0],
        "flags not in --help": [flag for flag in flags if flag not in listed],
        "ended": result["ended"],
        "last trial": f"{last['title']}: {last['status']}",
        "requests": len(server.requests),
        **{key: record[key] for key in ("input_tokens", "output_tokens", "cost")},
        "refused hosts": sorted(server.elsewhere),
    }
    prompted = "Prefer ideas that a scientist" in json.dumps(server.requests)
    kept = (last["title"], last["status"]) == (TITLE, "keep")
    worked = {"idea": kept, "question": record["failures"] == 1, "429": record["outages"] == 1}[answer]
    return found, prompted and worked and not found["flags not in --help"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("presets", nargs="*", metavar="PRESET", default=list(SETUPS))
    outcomes = "what the model answers, which must end in a keep, a failed turn or an outage"
    parser.add_argument("--answer", choices=("idea", "question", "429"), default="idea", help=outcomes)
    args, failed = parser.parse_args(), False
    for preset in args.presets:
        if not shutil.which(preset):
            print(f"{preset}: not installed")
            continue
        folder = Path(tempfile.mkdtemp(prefix=f"{preset}-"))
        found, passed = check(preset, folder, args.answer)
        print(f"{preset}: {'passed' if passed else f'FAILED, see {folder}'} {json.dumps(found)}", flush=True)
        failed |= not passed
        if passed:
            shutil.rmtree(folder)
    sys.exit(failed)


if __name__ == "__main__":
    main()
