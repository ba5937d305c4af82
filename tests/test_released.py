"""What a release wrote still opens, and the names in its docs still exist."""

import json
from pathlib import Path

import numpy as np
import pytest
import typer
from numpy.testing import assert_allclose, assert_array_equal
from ruamel.yaml import YAML
from safetensors.numpy import load_file

import wavehold
from wavehold import Reference, State, make_controller
from wavehold.cli.app import app
from wavehold.control.depth_heading.model import load_depth_heading
from wavehold.control.registry import CONTROLLERS
from wavehold.control.settings import load_control
from wavehold.core.settings import changed
from wavehold.cueing.factory import Setup
from wavehold.cueing.horizons import load_policy
from wavehold.cueing.prediction import load_foresight
from wavehold.cueing.settings import load_cueing, load_platform
from wavehold.forecast.model import load_forecast_model
from wavehold.forecast.prediction import predict
from wavehold.forecast.settings import load_forecast
from wavehold.forecast.simulated import survey
from wavehold.forecast.track import track_from
from wavehold.learning.settings import load_training
from wavehold.logs.mapping import load_map
from wavehold.logs.reading import read_log
from wavehold.models.motion import load_model
from wavehold.models.paper import load_paper_model
from wavehold.runtime.replay import Playback, replay
from wavehold.sim.sea import load_sea
from wavehold.vehicle.parameters import load_vehicle

RELEASE = Path(__file__).parent / "released" / "0.3.0"
EXPECTED = json.loads((RELEASE / "expected.json").read_text())
LOADERS = {
    "sea": load_sea,
    "vehicle": load_vehicle,
    "control": load_control,
    "training": load_training,
    "platform": load_platform,
    "cueing": load_cueing,
    "forecast": load_forecast,
    "map": load_map,
}


def released(kind):
    lines = (line.partition(" ") for line in (RELEASE / "names.txt").read_text().splitlines())
    names = {name for first, _, name in lines if first == kind}
    assert names
    return names


def flattened(values, prefix=""):
    flat = {}
    for key, value in values.items():
        flat[prefix + key] = value
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
    return flat


def model_file(name):
    return RELEASE / f"{name}.safetensors"


def test_a_motion_model_keeps_its_weights_samples_and_vehicle():
    model, stored = load_model(model_file("motion")), load_file(model_file("motion"))
    samples = stored.pop("samples")
    for name, tensor in stored.items():
        assert_array_equal(getattr(model, name), tensor)
    assert [[len(part) for part in parts] for parts in model.history] == [[60, 55], [52], [53]]
    assert_array_equal(np.concatenate([part for parts in model.history for part in parts]), samples)
    assert (model.rate, model.vehicle.body.mass) == (25, 13.5)
    assert model.vehicle.thrusters.frame.name == "vectored_6dof"


def test_a_stored_vehicle_opens_as_the_lab_one(vehicle):
    assert load_model(model_file("motion")).vehicle == vehicle
    assert Playback(read_log(RELEASE / "bag"), "pid", None, None, None).vehicle.steady
    assert not load_vehicle().steady


@pytest.mark.parametrize(
    ("name", "load"),
    [("paper", load_paper_model), ("policy", load_policy), ("foresight", load_foresight)],
)
def test_a_network_keeps_its_weights(name, load):
    model = load(model_file(name))
    for key, tensor in load_file(model_file(name)).items():
        assert_array_equal(getattr(model, key), tensor)


def test_a_depth_and_heading_model_keeps_its_weights():
    model = load_depth_heading(model_file("depth-heading"))
    axes = dict(zip(("depth", "heading"), model.axes, strict=True))
    for key, tensor in load_file(model_file("depth-heading")).items():
        axis, name = key.split(".")
        assert_array_equal(axes[axis][name], tensor)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("lstm-mpc", "motion"),
        ("lstm-mpc-fixed", "motion"),
        ("lstm-mpc-paper", "paper"),
        ("anfis", "depth-heading"),
    ],
)
def test_a_controller_runs_on_its_model(name, model, control):
    settings = changed(control, mpc={"solver": "daqp"})
    controller = make_controller(name, model=model_file(model), settings=settings)
    for step in range(55):
        state = State(
            t=step * controller.period,
            position=[0, 0, 1],
            attitude=[1, 0, 0, 0],
            velocity=np.zeros(6),
        )
        command = controller.step(state, Reference(velocity=np.zeros(6)))
    assert np.abs(command).max() <= 1
    assert controller.notice == ""


def test_cueing_runs_on_its_policy_and_foresight(tmp_path):
    (settings := tmp_path / "cueing.yaml").write_text(
        json.dumps({"mpc": {"foresight": str(model_file("foresight"))}})
    )
    # Building the controller takes one step with both networks.
    assert Setup.load("hexapod", settings, "adaptive").controller(policy=model_file("policy"))


def test_a_forecast_model_gives_the_same_forecast():
    model, track = load_forecast_model(model_file("forecast")), track_from(survey(9))
    columns = predict(model, track, track.end + np.array([10.0, 30.0])).columns()
    for name, values in EXPECTED["forecast"].items():
        assert_allclose(
            columns[name], values, rtol=0, atol=1e-7 if name in ("lat", "lon") else 1e-3
        )


@pytest.mark.parametrize("name", ["bag", "run.csv"])
def test_a_log_gives_the_same_signals(name):
    signals = read_log(RELEASE / name).signals
    for key, (count, *last) in EXPECTED[name].items():
        signal = signals[key]
        assert len(signal.t) == count
        assert_allclose([signal.t[-1], *np.ravel(signal.values[-1])], last, atol=1e-9)


def test_a_bag_replays_under_its_own_settings():
    log = read_log(RELEASE / "bag")
    assert log.settings["controller"] == "pid"
    playback = Playback(log, "pid", None, None, None)
    assert playback.warnings == []
    commands = replay(playback).command
    assert np.isfinite(commands).all()
    assert commands.any()


@pytest.mark.parametrize("kind", LOADERS)
def test_a_settings_file_keeps_every_key_and_value(kind):
    path = RELEASE / "settings" / f"{kind}.yaml"
    loaded = flattened(LOADERS[kind](path).model_dump(mode="json"))
    for key, value in flattened(YAML(typ="safe").load(path)).items():
        assert isinstance(value, dict) or loaded[key] == value, key
    documented = {name.split()[1] for name in released("setting") if name.split()[0] == kind}
    assert documented <= loaded.keys()


def test_every_command_and_option_exists():
    names = set()

    def walk(command, *path):
        names.add(" ".join(path))
        for parameter in command.params:
            names.update(
                " ".join((*path, each)) for each in parameter.opts + parameter.secondary_opts
            )
        for name, child in getattr(command, "commands", {}).items():
            walk(child, *path, name)

    walk(typer.main.get_command(app))
    assert released("command") | released("option") <= names


@pytest.mark.parametrize("kind", ["sea", "vehicle", "map", "platform"])
def test_every_shipped_file_loads_by_name(kind):
    for name in released(kind):
        LOADERS[kind](name)


def test_every_controller_and_python_name_exists():
    assert released("controller") <= CONTROLLERS.keys()
    assert all(hasattr(wavehold, name) for name in released("python"))
    controller = make_controller("pid")
    assert all(hasattr(controller, name) for name in released("attribute"))


def test_every_node_parameter_topic_and_service_exists(monkeypatch):
    package = Path(__file__).parents[1] / "src" / "wavehold_ros"
    monkeypatch.syspath_prepend(package)
    from wavehold_ros.interface import NODES, SERVICES, TOPIC_ROLES

    assert released("node") <= {path.stem for path in package.glob("wavehold_ros/nodes/*.py")}
    parameters = {f"{name} {key}" for name, node in NODES.items() for key in node.parameters}
    assert released("parameter") <= parameters
    assert released("topic") <= TOPIC_ROLES.keys()
    assert released("service") <= SERVICES.keys()


@pytest.mark.ros
def test_every_launch_argument_exists():
    from wavehold_ros.graphs import GRAPHS

    arguments = {f"{name} {key}" for name, graph in GRAPHS.items() for key in graph.fields}
    assert released("argument") <= arguments


def test_what_the_self_tuning_hold_learned_and_recorded_opens_whole():
    folder = RELEASE.with_name("0.4.0")
    stored = load_file(folder / "learned.safetensors")
    fit = make_controller(model=folder / "learned.safetensors").model.fit
    assert_array_equal(fit.as_table(), stored["fit"])
    playback = Playback(read_log(folder / "bag"), "lstm-mpc", None, None, None)
    result = replay(playback)
    assert playback.log.counts["/imu/data"] == 100
    # Not the same commands, since a bag does not hold the link's jitter.
    assert np.corrcoef(result.command.ravel(), result.logged.ravel())[0, 1] > 0.8
