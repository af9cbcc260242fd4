"""Leads the imports of a command's Python to the trial's copy of the workspace, however the project was installed.

This folder is on a command's PYTHONPATH, so any Python of the user's runs this file as it starts. It therefore keeps to
old syntax, and imports nothing that would slow a benchmark down.
"""
# ruff: noqa: PTH112, PTH113, PTH118, PTH120, PTH123, PTH208

from __future__ import annotations

import os
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder


def read(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, encoding="utf-8", errors="surrogateescape") as file:
        return file.read()


def within(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder + "/")


class Redirect:
    def __init__(self, plan: str) -> None:
        """`plan` is what `hillstep.sandbox.shell` wrote: on each line a kind, then its values, with tabs between."""
        rows = [line.split("\t") for line in plan.splitlines()]
        self.root, self.copy = rows[0][1:]
        self.unmoved = [self.copy, os.path.realpath(sys.prefix), *(row[1] for row in rows if row[0] == "linked")]
        self.projects = [row[1] for row in rows if row[0] == "project"]
        self.modules = {row[1]: row[2] for row in rows if row[0] == "module"}
        self.installed: dict[str, str] = {}  # for each package that was redirected, the folder that holds its copy

    def moved(self, path: str) -> str:
        real = os.path.realpath(path)
        if not within(real, self.root) or any(within(real, folder) for folder in self.unmoved):
            return path
        return self.copy + real[len(self.root) :]

    def path_hook(self, entry: str):  # type: ignore[no-untyped-def]
        """For a path into the workspace that a script puts on `sys.path` later."""
        if self.moved(entry) == entry:
            raise ImportError
        return sys.path_hooks[-1](self.moved(entry))

    def find_spec(self, name: str, path: list[str] | None = None, target: object = None) -> ModuleSpec | None:
        for package, site in self.installed.items():
            if name.startswith(package + "."):  # what was compiled at installation is not in the workspace
                built = PathFinder.find_spec(name, [os.path.join(site, *name.split(".")[:-1])])
                compiled = built and isinstance(built.loader, ExtensionFileLoader)
                return PathFinder.find_spec(name, path) or (built if compiled else None)
        site = self.site_of(name) if name in self.modules else ""
        if not site:
            return None
        spec = PathFinder.find_spec(name, [os.path.dirname(os.path.join(self.copy, self.modules[name]))])
        if spec is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        self.installed[name] = site
        return spec

    def site_of(self, name: str) -> str:
        """Where this module is installed, if that is from this project. Another project may use the same name."""
        top = name.partition(".")[0]
        stem = top + ".py," if self.modules[name].endswith(".py") and top == name else top + "/"
        for site in [entry for entry in sys.path if entry.endswith("-packages") and os.path.isdir(entry)]:
            for info in [entry for entry in os.listdir(site) if entry.endswith(".dist-info")]:
                project, folder = info.partition("-")[0].lower().replace(".", "_"), os.path.join(site, info)
                origin = read(folder + "/direct_url.json")
                if project not in self.projects and not self.is_workspace(origin):
                    continue
                if "\n" + stem in "\n" + read(folder + "/RECORD"):
                    return site
                # An editable installation of another checkout lists no modules.
                if '"editable"' in origin and top in (project, *read(folder + "/top_level.txt").split()):
                    return site
        return ""

    def is_workspace(self, origin: str) -> bool:
        path = origin.partition('"file://')[2].partition('"')[0]
        if "%" in path:
            from urllib.parse import unquote

            path = unquote(path)
        return bool(path) and within(os.path.realpath(path), self.root)

    def install(self) -> None:
        sys.path[:] = map(self.moved, sys.path)
        for name, module in list(sys.modules.items()):
            if name.startswith("__editable__") and hasattr(module, "MAPPING"):  # setuptools, for a flat layout
                module.MAPPING.update({key: self.moved(path) for key, path in module.MAPPING.items()})
                for paths in module.NAMESPACES.values():
                    paths[:] = map(self.moved, paths)
        sys.path_hooks.insert(0, self.path_hook)
        sys.meta_path.insert(0, self)  # type: ignore[arg-type]


def run_the_hidden_one() -> None:
    """The installation's own `sitecustomize`, as Debian and Homebrew have."""
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    if spec := PathFinder.find_spec("sitecustomize"):
        code = spec.loader.get_code(spec.name)  # type: ignore[union-attr]
        exec(code, {"__name__": spec.name, "__file__": spec.origin})


if __name__ == "sitecustomize":
    if plan := read(os.environ.get("HILLSTEP_IMPORTS", "")):
        Redirect(plan).install()
    run_the_hidden_one()
