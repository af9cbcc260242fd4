import pytest

from hillstep import config, workspace
from hillstep.errors import UserError, as_typed
from hillstep.tasks.command.settings import CommandSettings


@pytest.fixture
def compose(tmp_path):
    def run(text="", *overrides):
        (tmp_path / "run_info.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return config.compose(tmp_path, config.read_run_info(tmp_path), overrides)

    return run


@pytest.mark.parametrize("path", sorted(workspace.template().glob("conf/*/*.yaml")), ids=lambda path: path.stem)
def test_every_shipped_option_composes(compose, path):
    assert compose("", f"{path.parent.name}={path.stem}")[path.parent.name]["_target_"] in path.read_text()


@pytest.mark.parametrize(
    ("text", "overrides", "message"),
    [
        ("autoresearch: {patiense: 3}", [], "Did you mean 'autoresearch.patience'"),
        ("", ["+autoresearch.max_iteration=3"], "Did you mean 'autoresearch.max_iterations'"),
        ("", ["max_iterations=3"], "Did you mean 'autoresearch.max_iterations'"),
        ("dta: {file: x}", [], "Did you mean 'data'"),
        ("task: {target_column: y}", [], "Did you mean 'data.target_column'"),
        ("", ["model=ridg"], "Did you mean 'ridge'"),
        ("", ["task=descriptor"], "Did you mean 'descriptors'"),
        ("", ["cv.folds=many"], 'cv.folds cannot be "many"'),
        ("", ["cv.folds=1"], "from 2 to 20"),
        ("", ["data.on_bad_row=ignore"], "skip"),
        ("", ["autoresearch.patience=-1"], "0 or more"),
        ("data: {file: a, dataset: b}", [], "one source"),
        ("data: a.csv", [], "block of keys"),
        ("task:\n\tname: x", [], "line 2"),
        ("data: {file: a}\ndata: {file: b}", [], "duplicate key"),
        ("- a list", [], "must hold blocks"),
        ("task: {description: '${nothing}'}", [], "nothing"),
        ("task: {_target_: no.such.Task}", [], "Cannot load"),
        ("", ["corpus.file=x"], "task=gpt"),
        ("", ["task=gpt", "model=ridge"], "model"),
    ],
)
def test_a_mistake_is_named(compose, text, overrides, message):
    with pytest.raises(UserError, match=message):
        compose(text, *overrides)


@pytest.mark.parametrize("name", ["NO", "y", "gap expt", "Tc (K)", "ΔH, eV", "2020"])
def test_a_column_name_stays_as_it_is_typed(compose, name):
    assert compose(f"data:\n  target_column: {name}")["data"]["target_column"] == name
    assert compose("", f"data.target_column={name}")["data"]["target_column"] == name


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(compose, encoding):
    assert compose("task:\r\n  name: Néel\r\n".encode(encoding))["task"]["name"] == "Néel"


@pytest.mark.parametrize("text", ["model: ridge", "defaults: [{model: ridge}, _self_]"])
def test_the_file_can_pick_an_option(compose, text):
    assert compose(text)["model"] == compose("", "model=ridge")["model"]


def test_an_estimator_of_ones_own_inherits_no_arguments(compose):
    assert compose("model: {_target_: sklearn.svm.SVR}", "model.C=3")["model"] == {
        "_target_": "sklearn.svm.SVR",
        "C": 3,
    }


@pytest.mark.parametrize("option", ["builtin", "claude"])
def test_an_agent_picked_on_the_command_line_replaces_the_files_command(compose, option):
    assert compose("agent: {command: [mine]}", f"agent={option}")["agent"] == compose("", f"agent={option}")["agent"]


def test_a_task_picked_on_the_command_line_ignores_the_other_tasks_blocks(compose):
    text = (
        "task: {name: Tc}\ndata: {file: a}\nmodel: ridge\nautoresearch: {metric: rmse, patience: 3}\ncorpus: {file: b}"
    )
    composed = compose(text, "task=gpt")
    assert (composed["task"]["name"], composed["autoresearch"]["metric"]) == (None, None)
    assert (composed["autoresearch"]["patience"], composed["corpus"]["file"]) == (3, "b")
    assert "corpus" not in compose(text)


@pytest.mark.parametrize(
    "name",
    [
        "T(K)",
        "PROPERTY: T ($^\\circ$C)",
        "c [mol/L]",
        "[Fe/H]",
        "f(x, y)",
        "1.10",
        "true",
        "Young's E",
        "a=b",
        "${}^o$",
    ],
)
def test_any_column_can_be_named(compose, name):
    assert compose("", f"data.target_column={name}")["data"]["target_column"] == name
    both, advised = [name, "p (bar)"], as_typed([name, "p (bar)"])
    types = f"data.column_types={{{name}: category, 'p (bar)': number}}"
    for typed in (f"[{name}, p (bar)]", advised):
        data = compose("", f"data.condition_columns={typed}", types)["data"]
        assert (data["condition_columns"], data["column_types"]) == (both, {name: "category", "p (bar)": "number"})
    written = config.with_overrides(config.BLANK_RUN_INFO, [f"data.condition_columns={advised}"])
    for text in (written, f"data:\n  condition_columns: {advised}"):
        assert compose(text)["data"]["condition_columns"] == both


@pytest.mark.parametrize(
    ("text", "overrides"),
    [
        ("data:\n  condition_columns: [test: T (K)]", []),
        ("data:\n  condition_columns: 'test: T (K)'", []),
        ("", ["data.condition_columns=test: T (K)"]),
    ],
)
def test_one_column_may_stand_for_a_list(compose, text, overrides):
    assert compose(text, *overrides)["data"]["condition_columns"] == ["test: T (K)"]


@pytest.mark.parametrize(
    "typed", ["[FOO=a:b,PYTHONPATH=src]", "[FOO=a:b, 'PYTHONPATH=src']", "{FOO: 'a:b', PYTHONPATH: src}"]
)
def test_a_list_of_variables_sets_each(compose, typed):
    block = compose("", "task=command", f"command.env={typed}")["command"]
    assert CommandSettings(**block).env == ["FOO=a:b", "PYTHONPATH=src"]


@pytest.mark.parametrize("line", ["[ -f out ]", "[ -f a ] && [ -f b ]", "{ make; ./score a=1; }"])
def test_a_shell_line_in_brackets_stays_text(compose, line):
    assert compose("", "task=command", f"command.run={line}")["command"]["run"] == line


def test_two_targets_get_what_to_type(compose):
    for text, overrides in [("", ["data.target_column=[k (W/mK),ZT]"]), ("data: {target_column: [k (W/mK), ZT]}", [])]:
        with pytest.raises(UserError, match=r"takes one column.*'data.target_column=k \(W/mK\)'"):
            compose(text, *overrides)
