"""From `run_info.yaml`, the groups in `conf/` and command-line overrides to one validated config, as plain data.

Hydra and OmegaConf load inside the functions that compose: a command on an unchanged run needs neither.
"""

import copy
import dataclasses
import io
import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from hillstep import files, settings, workspace
from hillstep.errors import UserError, suggest
from hillstep.workspace import RUN_INFO

Config = dict[str, Any]
BLANK_RUN_INFO = "# The one file that you edit. hillstep's docs/configuration.md has every key.\ndefaults: [_self_]\n"
_DEFAULT_PICKS = {"task": "descriptors", "agent": "builtin", "launcher": "local"}
_NAMING_KEYS = {"_target_", "command", "team"}  # with one of these, a block stands in for an option of its group
_SHELL_VARIABLE = "<shell variable>"  # stands for the start of ${NAME}, which OmegaConf would look up
_REMOVED = object()  # `~key` on the command line
# What has moved since a release. Journals, exports and users' copies of conf/ name it by its old path.
_MOVED = {r'"hillstep\.tasks\.tables\.models\.(?=(ridge|logistic)")': '"hillstep.tasks.supervised.scoring.models.'}


def sources_digest(root: Path) -> str:
    """Changes whenever composing could give another result."""
    paths = [root / RUN_INFO, *sorted(root.glob("conf/*/*.yaml"))]
    return files.digest([files.code_digest(), {str(p.relative_to(root)): files.file_digest(p) for p in paths}])


def read_run_info(root: Path) -> Config:
    loaded = _read_yaml(root / RUN_INFO) or {}
    if not isinstance(loaded, dict):
        raise UserError(f"{RUN_INFO} must hold blocks such as `task:` and `data:`, with their keys indented below.")
    present = {key: value for key, value in loaded.items() if value is not None}
    return dict(json.loads(json.dumps(present, default=str)))  # a name such as 2027-01-02 is text, not a date


def compose(root: Path, run_info: Config, overrides: Sequence[str]) -> Config:
    groups = _groups(root)
    blocks = copy.deepcopy(run_info)
    own_picks = _take_picks(blocks, groups)
    picks = _DEFAULT_PICKS | own_picks
    values = [_parse(override) for override in overrides]
    for key, value in values:
        if key in groups and isinstance(value, str):
            own_choice = key != "task" and not _NAMING_KEYS.isdisjoint(blocks.get(key, {}))
            if key == "task" and value != picks["task"]:
                _forget_task(root, blocks, picks)
            if own_choice or (key in own_picks and value != own_picks[key]):
                blocks.pop(key, None)  # it tunes what has just been replaced
            picks[key] = value
    for key, value in values:
        if not (key in groups and isinstance(value, str)):
            _assign(blocks, key, value)
    merged = migrated(_merge_groups(root, _rewritten(blocks, r"\$\{(?![a-z_.])", _SHELL_VARIABLE), picks))
    return _rewritten(_validate(root, merged, typed={key.split(".")[0] for key, _ in values}), _SHELL_VARIABLE, "${")


def migrated(stored: Config) -> Config:
    for old, new in _MOVED.items():
        stored = _rewritten(stored, old, new)
    return stored


def task_classes(root: Path) -> dict[str, Any]:
    """The class of each task in `conf/task/`."""
    return {option: task_class(root, option) for option in _groups(root)["task"]}


def flatten(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def frozen(config: Config) -> dict[str, Any]:
    """The settings that decide scores, by dotted key."""
    changeable = tuple(f"{key}." for key in settings.CHANGEABLE)
    return {key: value for key, value in flatten(config) if not f"{key}.".startswith(changeable)}


def as_begun(config: Config, begun: Config) -> Config:
    """For a run that began under `begun`: a setting that did not exist then gets the value that changes nothing."""
    config, now, then = copy.deepcopy(config), dict(flatten(config)), dict(flatten(begun))
    for key in settings.EARLIER.keys() & now.keys() - then.keys():
        _assign(config, key, settings.EARLIER[key])
    if "model.fixed" in now.keys() - then.keys() and "data.edition" not in then:  # the default model has changed since
        config["model"] = begun["model"]
    return config


def take_override(overrides: Sequence[str], key: str) -> tuple[str | None, list[str]]:
    """The last value that these give to a key, if any, and the overrides of all other keys."""
    values = [override.partition("=")[2] for override in overrides if override_key(override) == key]
    return values[-1] if values else None, [override for override in overrides if override_key(override) != key]


def override_key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~").strip()


def with_overrides(run_info: str, overrides: Sequence[str]) -> str:
    """The text of a run_info.yaml with these settings written into it, and its comments kept."""
    from ruamel.yaml import YAML

    yaml, text = YAML(), io.StringIO()
    blocks, groups = yaml.load(run_info), _groups(workspace.template())
    for key, value in map(_parse, overrides):
        if key in groups and isinstance(value, str):
            blocks["defaults"].insert(len(blocks["defaults"]) - 1, {key: value})  # before `_self_`
        else:
            _assign(blocks, key, value)
    yaml.dump(blocks, text)
    return text.getvalue()


def _rewritten(blocks: Config, pattern: str, replacement: str) -> Config:
    return dict(json.loads(re.sub(pattern, replacement, json.dumps(blocks))))


def _read_yaml(path: Path) -> Any:
    from ruamel.yaml import YAML, YAMLError  # YAML 1.2, in which a column named NO is not `false`

    try:
        return YAML(typ="safe", pure=True).load(path)
    except YAMLError as error:
        cause = str(error).split("\nTo suppress")[0].strip()
        raise UserError(
            f"{path.name} is not valid YAML:\n{cause}\n"
            "Save it as UTF-8, indent with spaces, and put quotes around text that holds a colon."
        ) from error


def _groups(root: Path) -> dict[str, dict[str, Path]]:
    """Group -> option -> file. The workspace's own files come before the shipped ones."""
    groups: dict[str, dict[str, Path]] = {}
    for folder in (workspace.template(), root):
        for path in sorted(folder.glob("conf/*/*.yaml")):
            groups.setdefault(path.parent.name, {})[path.stem] = path
    return groups


def _take_picks(blocks: Config, groups: Mapping[str, Any]) -> dict[str, str]:
    """Removes the file's choice of options, written as `defaults: [{model: ridge}]` or just `model: ridge`."""
    picks = {}
    defaults = blocks.pop("defaults", [])
    for entry in defaults if isinstance(defaults, list) else [defaults]:
        if entry != "_self_" and not isinstance(entry, dict):
            raise UserError(f"`defaults` in {RUN_INFO} holds '{entry}'. Write it as [{{task: gpt}}, _self_].")
        for key, option in {} if entry == "_self_" else entry.items():
            group = key.removeprefix("override ").strip("/ ")
            if group not in groups:
                raise UserError(f"`defaults` in {RUN_INFO} names the group '{group}'. {suggest(group, groups)}")
            picks[group] = str(option)
    for group in groups.keys() & blocks.keys():
        if not isinstance(blocks[group], dict):
            picks[group] = str(blocks.pop(group))
    return picks


def task_class(root: Path, option: str) -> Any:
    path = _groups(root)["task"].get(option)
    target = dict(flatten(_read_yaml(path) or {})).get("task._target_") if path else None
    return workspace.locate(target, root) if target else None


def _forget_task(root: Path, blocks: Config, picks: dict[str, str]) -> None:
    """Drops what the file says about its own task, when the command line picks another."""
    for block in ("task", "guards", *getattr(task_class(root, picks["task"]), "blocks", ())):
        blocks.pop(block, None)
        picks.pop(block, None)
    if isinstance(blocks.get("autoresearch"), dict):
        for key in settings.TASK_BOUND:
            blocks["autoresearch"].pop(key, None)


def _parse(override: str) -> tuple[str, Any]:
    key, text = override_key(override), override.partition("=")[2]
    if override.startswith("~"):
        return key, _REMOVED
    if text == "null":
        return key, None
    if key.endswith("_columns"):
        return key, [_name(item) for item in _split(text[1:-1] if _encloses("[]", text) else text, ",")]
    if key.endswith("_column") and not (_encloses("[]", text) and len(_split(text[1:-1], ",")) > 1):
        return key, _name(text)
    return key, _value(text)


def _value(text: str) -> Any:
    """Hydra's grammar, except that what it cannot read as one value, such as `Tc (K)` or `A=b`, is plain text.

    That holds for each item of a list or a mapping too.
    """
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    if re.match(r'\[+ +[-!"$]', text):  # the shell's `[ -f out ]`
        return text
    with suppress(HydraException):
        parsed = OverridesParser.create().parse_override(f"key={text}")
        return text if parsed.is_sweep_override() else parsed.value()
    items = _split(text[1:-1], ",")
    if _encloses("[]", text):
        return [_value(item) for item in items]
    pairs = [_split(item, ":") for item in items]
    if _encloses("{}", text) and all(len(pair) > 1 for pair in pairs):
        cuts = (
            item.rindex(":") if re.search(r": +\w+$", item) else len(pair[0])
            for item, pair in zip(items, pairs, strict=True)
        )
        return {
            _name(item[:cut].strip()): _value(item[cut:].lstrip(" :")) for item, cut in zip(items, cuts, strict=True)
        }
    return text


def _name(text: str) -> str:
    """A column's, which is text even if it is `1.10`, `true` or `[Fe/H]`."""
    value = _value(text) if text.startswith(("'", '"')) or "\\" in text else text
    return value if isinstance(value, str) else text


def _outside(text: str) -> Iterator[int]:
    """The places that are in no brackets or quotes, and are not escaped."""
    depth = 0
    for token in re.finditer(r"""(?<![^\s,:\[{])(?:'[^']*'|"[^"]*")|\\[,:]|.""", text):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth <= 0 and len(token[0]) == 1:
            yield token.start()


def _encloses(brackets: str, text: str) -> bool:
    return text[:1] + text[-1:] == brackets and next(_outside(text), None) == len(text) - 1


def _split(text: str, mark: str) -> list[str]:
    cuts = [-1, *(place for place in _outside(text) if text[place] == mark), len(text)]
    return [part for start, end in pairwise(cuts) if (part := text[start + 1 : end].strip())]


def _assign(blocks: Config, key: str, value: Any) -> None:
    *path, last = key.split(".")
    for name in path:
        if not isinstance(blocks.get(name), dict):
            blocks[name] = {}
        blocks = blocks[name]
    blocks[last] = value
    if value is _REMOVED:
        del blocks[last]


def _merge_groups(root: Path, blocks: Config, picks: Mapping[str, str]) -> Config:
    import hydra
    from hydra.core.config_store import ConfigStore
    from hydra.errors import HydraException, MissingConfigException
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException
    from yaml import YAMLError

    conf = [str(folder / "conf") for folder in (root, workspace.template()) if (folder / "conf").is_dir()]
    primary = {
        "defaults": [*({group: picks[group]} for group in _DEFAULT_PICKS), "_self_"],
        **blocks,
        "hydra": {"searchpath": [f"file://{conf[-1]}"]},
    }
    overrides = [f"{group}={json.dumps(option)}" for group, option in picks.items() if group not in _DEFAULT_PICKS]
    try:
        ConfigStore.instance().store("hillstep_run_info", primary)
        with hydra.initialize_config_dir(conf[0], version_base="1.3"):
            composed = hydra.compose("hillstep_run_info", overrides)
        config: Any = OmegaConf.to_container(composed, resolve=True)
    except MissingConfigException as error:
        group, _, option = str(error.missing_cfg_file).rpartition("/")
        raise UserError(
            f"There is no {group} '{option}' in conf/{group}/. {suggest(option, error.options or ())}"
        ) from error
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise UserError(f"The config cannot be composed: {str(error).strip()}") from error
    for name, block in blocks.items():
        # A `_target_` of the user's own takes none of the arguments of the option that it replaces.
        if name != "task" and isinstance(block, dict) and "_target_" in block:
            config[name] = {key: config[name][key] for key in block}
    return dict(config)


def _validate(root: Path, config: Config, typed: set[str]) -> Config:
    schema = settings.BLOCKS | dict(workspace.locate(config["task"].get("_target_"), root).blocks)
    known = [f"{name}.{field}" for name, kind in schema.items() for field in _fields(kind)]
    for name in config.keys() - schema.keys():
        owners = [option for option, task in task_classes(root).items() if name in getattr(task, "blocks", ())]
        if not owners:
            raise _unknown(name, [*schema, *known])
        if name in typed:  # in the file, another task's block may wait for its turn
            raise UserError(f"`{name}` is a setting of another task. Add task={owners[0]} to the command.")
    valid = {name: _validate_block(name, kind, config.get(name, {}), known) for name, kind in schema.items()}
    for name, block in valid["guards"].items():
        key = f"guards.{name}"
        valid["guards"][name] = _validate_block(
            key, settings.Guard, block, [f"{key}.{f}" for f in _fields(settings.Guard)]
        )
        settings.Guard(**valid["guards"][name]).check(key)
    return valid


def _validate_block(name: str, kind: type, block: Any, known: list[str]) -> Config:
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    if not isinstance(block, dict):
        raise UserError(f"`{name}` is '{block}', but it must be a block of keys, such as {name}.KEY: VALUE.")
    if kind is dict:
        return block
    merged = OmegaConf.structured(kind)
    for key, value in block.items():
        if key not in _fields(kind):
            raise _unknown(f"{name}.{key}", known)
        try:
            merged = OmegaConf.merge(merged, {key: _as_names(f"{name}.{key}", value)})
        except (OmegaConfBaseException, TypeError) as error:
            raise UserError(f"{name}.{key} cannot be {json.dumps(value)}: {str(error).splitlines()[0]}.") from error
    OmegaConf.to_object(merged)  # runs the dataclass's own checks
    plain: Any = OmegaConf.to_container(merged, enum_to_str=True)
    return dict(plain)


def _as_names(key: str, value: Any) -> Any:
    """Columns as they stand in run_info.yaml: one may stand alone, and YAML makes a mapping of `[a: b]`."""
    if key.endswith("_column") and isinstance(value, list):
        example = shlex.quote(f"{key}={next(iter(value), 'NAME')}")
        raise UserError(
            f"{key} takes one column, not a list. Name one, as in {example}; another needs a run of its own. "
            "Put quotes around a name that has brackets."
        )
    if not key.endswith("_columns"):
        return value
    names = [] if value is None else value if isinstance(value, list) else [value]
    return [", ".join(f"{k}: {v}" for k, v in name.items()) if isinstance(name, dict) else name for name in names]


def _fields(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []


def _unknown(key: str, known: list[str]) -> UserError:
    misplaced = [name for name in known if name.rpartition(".")[2] == key.rpartition(".")[2]]
    return UserError(f"Unknown setting '{key}'. {suggest(misplaced[0] if misplaced else key, known)}")
