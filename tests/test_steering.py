"""The depth and heading controllers on the BlueROV2, with no DVL and no motion model."""

import json
import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from lab import lab_controller
from ros_graph import NAMESPACE
from wavehold import Reference, State, WaveholdError
from wavehold.ardusub.link import free_port
from wavehold.cli.doctor import Request, run_doctor
from wavehold.cli.models import train_anfis
from wavehold.control.base import Controller
from wavehold.control.depth_heading.controller import LAWS
from wavehold.control.depth_heading.model import (
    LEARNERS,
    SHIPPED_ANFIS,
    load_depth_heading,
    save_depth_heading,
)
from wavehold.control.registry import FIXED_MPC
from wavehold.core.frames import from_euler, to_euler, wrap
from wavehold.core.settings import changed
from wavehold.core.state import Status
from wavehold.logs.reading import read_log
from wavehold.messages.control import command_from, encode_status
from wavehold.messages.odometry import encode_odometry
from wavehold.messages.types import decode, time_from
from wavehold.models.motion import SHIPPED_MODEL
from wavehold.runtime.replay import Playback, replay
from wavehold.sim import plant
from wavehold.sim.experiment import Experiment
from wavehold.sim.loop import simulate
from wavehold.sim.recording import recording
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.vehicle.thrust import ThrustMap

LEVEL = (1, 0, 0, 0)
each_controller = pytest.mark.parametrize("name", LAWS)


def at(t, depth=2.0, heading=0.0):
    return State(t, (0, 0, depth), from_euler(0, 0, math.radians(heading)), np.zeros(6), False)


def goal(depth=2.0, heading=0.0):
    return Reference(None, (0, 0, depth), at(0, depth, heading).attitude)


def held(controller, reference, seconds, start=0.0, **pose):
    times = start + np.arange(0, seconds, controller.period)
    return np.array([controller.step(at(t, **pose), reference) for t in times])


@pytest.fixture(scope="module")
def blind(vehicle):
    """No DVL, and 5 N buoyant in the coastal sea."""
    return changed(vehicle, dvl={"loss": 1}, body={"volume": 14 / 1025})


THROUGH_SOUTH = goal(3.2, -150)


def assert_steps_and_holds(controller, vehicle):
    sea = changed(load_sea("coastal"), vehicle_heading=150)
    run = simulate(Scenario(sea, vehicle, 1, 35), controller, setpoint=lambda _: THROUGH_SOUTH)
    columns, settled = run.columns(), run.t > 20
    assert np.abs(columns["yaw"]).min() > math.radians(135)
    assert np.abs(wrap(columns["yaw"][settled] + math.radians(150))).max() < math.radians(4)
    # Following the pressure would leave an error as large as its head.
    error = np.sqrt(np.mean((columns["z"][settled] - 3.2) ** 2))
    assert error < 0.7 * run.truth[settled, plant.HEAD].std()
    assert not run.notices


@each_controller
def test_it_steps_through_south_and_holds_against_the_bottom(name, blind):
    assert_steps_and_holds(lab_controller(name, vehicle=blind), blind)


@each_controller
def test_it_flies_a_vehicle_far_from_its_file_on_uneven_steps(name, vehicle):
    actual = changed(
        vehicle,
        body={"added_mass": [6, 7, 9, 0.19, 0.14, 0.08]},
        thrusters={"command_delay": 0.09},
    )
    hull = plant.Plant(actual, changed(load_sea("coastal"), height=0, current=[0, 0]), 0, 30)
    controller, rng, rows = lab_controller(name), np.random.default_rng(0), []
    while hull.truth[plant.TIME] < 18:
        rows.append(hull.step(int(rng.integers(2, 8)))[-1])
        hull.command(controller.step(plant.state_of(rows[-1]), goal(3.0, 70)))
    last = np.array(rows[-50:]).T
    assert np.abs(last[plant.POSITION + 2] - 3).max() < 0.02
    assert np.abs(np.degrees(to_euler(last[plant.ATTITUDE :])[2]) - 70).max() < 2


@each_controller
def test_it_takes_over_and_moves_its_goal_without_a_jump(name, vehicle):
    controller, before = lab_controller(name), np.array([0, 0, 0.3, 0, 0, -0.2])
    controller.reset(before)
    commands = held(controller, goal(4.0, 170), 0.1)
    assert commands[0] == pytest.approx(before)
    thrust = ThrustMap(vehicle.thrusters)
    assert np.abs(np.diff(thrust.wrench(commands), axis=0) / thrust.axis_unit).max() < 0.1


@each_controller
def test_a_vehicle_that_was_stuck_is_not_wound_up(name, control, vehicle):
    weak = changed(control, limits={"thrust": 0.1})
    controller = lab_controller(name, settings=weak)
    stuck = held(controller, goal(5.0), 20)
    thrust = ThrustMap(vehicle.thrusters)
    assert thrust.load(thrust.wrench(stuck[-1])) == pytest.approx(0.1, abs=0.01)
    assert stuck[-1, 2] > 0 > held(controller, goal(5.0), 3, start=20, depth=5.3)[-1, 2]


@each_controller
def test_it_needs_only_depth_and_heading_and_goes_neutral_without_them(name):
    controller, nan = lab_controller(name), math.nan
    for step in range(20):
        state = State(step / 25, (nan, nan, 2), LEVEL, (nan, nan, 0, 0, 0, 0), aided=False)
        command = controller.step(state, goal(2.5, -20))
    assert command[2] > 0 > command[5]
    assert not controller.notice
    for reference in (goal(), Reference()):
        controller.reset(command)
        assert not held(controller, reference, 0.5, depth=nan)[-1].any()
        assert controller.notice
        assert np.isfinite(held(controller, reference, 0.5, start=1)).all()


def test_surge_and_sway_that_it_cannot_sense_get_no_thrust_whatever_is_asked(vehicle):
    controller, nan, tilted = lab_controller("smc"), math.nan, from_euler(0.2, 0.2, 0)
    for step in range(100):
        state = State(step / 25, (nan, nan, 2), tilted, (nan, nan, 0, 0, 0, 0), aided=False)
        command = controller.step(state, Reference((0.2, -0.2, 0, 0, 0, 0), (1, 1, 3)))
    assert np.abs(ThrustMap(vehicle.thrusters).wrench(command)[:2]).max() < 0.5 and command[2] > 0


@each_controller
def test_upside_down_it_still_pushes_towards_its_depth(name):
    controller, capsized = lab_controller(name), from_euler(math.pi, 0, 0)
    for step in range(25):
        state = State(step / 25, (0, 0, 2), capsized, np.zeros(6), False)
        command = controller.step(state, Reference(None, (0, 0, 3)))
    assert command[2] < -0.1


def test_it_follows_the_operators_velocity(blind):
    sea, wanted = changed(load_sea("coastal"), height=0), Reference((0, 0, 0.1, 0, 0, 0.3))
    run = simulate(Scenario(sea, blind, 0, 14), lab_controller("anfis"), setpoint=lambda _: wanted)
    assert run.velocity[run.t > 9].mean(axis=0)[[2, 5]] == pytest.approx([0.1, 0.3], abs=0.02)


@pytest.mark.parametrize("name", LEARNERS)
def test_what_it_learned_is_saved_and_flown_again(name, control, tmp_path):
    settings = changed(control, anfis={"adaptation": 1})
    controller = lab_controller(name, settings=settings)
    untaught = held(controller, goal(2.05, 5), 3)
    controller.save(tmp_path)
    again = lab_controller(name, tmp_path / "learned.safetensors", settings=settings)
    for own, read in zip(controller.learned().axes, again.learned().axes, strict=True):
        assert {key: each.tolist() for key, each in own.items()} == {
            key: each.tolist() for key, each in read.items()
        }
    assert held(again, goal(2.05, 5), 0.5)[-1, 2] > untaught[12, 2]
    controller.reset()
    assert np.array_equal(held(controller, goal(2.05, 5), 3), untaught)


def test_a_wrong_or_damaged_model_is_refused(tmp_path):
    for name in ("lstm-mpc", FIXED_MPC, "neuro-sliding"):
        with pytest.raises(WaveholdError, match=f"for the anfis controller, not {name}"):
            lab_controller(name, SHIPPED_ANFIS)
    model, path = load_depth_heading(SHIPPED_ANFIS), tmp_path / "bad.safetensors"
    for key, tensor in model.axes[0].items():
        for bad in (tensor[:-1], tensor * np.nan, tensor + 1e9):
            save_depth_heading(
                replace(model, axes=(model.axes[0] | {key: bad}, model.axes[1])), path
            )
            with pytest.raises(WaveholdError, match="damaged"):
                lab_controller("anfis", path)
    path.write_bytes(SHIPPED_ANFIS.read_bytes()[:-9])
    with pytest.raises(WaveholdError, match="not a whole"):
        lab_controller("anfis", path)


@pytest.mark.waiting
def test_a_fitted_anfis_serves_sim_replay_and_doctor(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("wavehold.learning.anfis.thrusters.ITERATIONS", 10)
    rov, out = tmp_path / "rov.yaml", tmp_path / "rov.safetensors"
    rov.write_text("body: {mass: 18}\nthrusters: {lag: 0.2}\ndvl: {loss: 1}\n")
    with pytest.raises(WaveholdError, match="is not a model"):
        train_anfis(rov, str(rov), None, 7)
    train_anfis(out, str(rov), None, 7)
    assert "before and after" in (tmp_path / "rov.safetensors.html").read_text()

    experiment = Experiment.load("coastal", str(rov), out, None, 0, 30)
    with recording(tmp_path / "bag", experiment.description() | {"controller": "anfis"}) as record:
        run = experiment.run("anfis", record)
    assert run.score().mae[2] < 0.6 * experiment.run("none").score().mae[2]
    own, other = (
        Playback(read_log(tmp_path / "bag"), "anfis", model, None, None) for model in (out, None)
    )
    replayed = replay(own)
    assert np.nanmax(np.abs(replayed.command - replayed.logged)) < 0.01
    assert ["no DVL" in each for each in own.warnings] == [True]
    assert "another model" in other.warnings[-1]

    capsys.readouterr()
    run_doctor(Request(None, "anfis", str(out), None, None, False, 0, False, True, None))
    assert json.loads(capsys.readouterr().out)["checks"][-1]["level"] == "ok"


def test_a_motion_model_only_lends_its_vehicle_and_rate():
    given, plain = lab_controller("anfis", SHIPPED_MODEL), lab_controller("anfis")
    assert np.array_equal(held(given, goal(2.2), 1), held(plain, goal(2.2), 1))


def test_it_flies_through_the_autopilot_and_so_does_its_fallback(rig, ardusub, blind):
    flown = rig(ardusub, "neuro-sliding", sea="coastal", vehicle=blind).run(6).hold(1)
    place = flown.supervisor.reference.position
    assert not flown.supervisor.steer(flown.t, Reference(None, (*place[:2], 3.0), LEVEL))
    flown.run(9)
    assert flown.supervisor.mode == "engaged"
    assert flown.supervisor.axes_held == (False, False, True, True, True, True)
    assert flown.truths[-1][plant.POSITION + 2] == pytest.approx(3.0, abs=0.15)
    flown.dead.add("controller")
    assert flown.run(4).supervisor.mode == "fallback"
    assert flown.truths[-1][plant.POSITION + 2] == pytest.approx(3.0, abs=0.2)


class OverRos(Controller):
    """Stands for a node, and waits for each of its answers, so a busy machine changes nothing."""

    def __init__(self, observer, node):
        from wavehold_ros.node import message_type, qos

        super().__init__(1 / 25)
        self._observer, self._answers = observer, {}
        self.status, self._odometry = (
            observer.node.create_publisher(message_type(topic), topic, qos(topic, False, 1))
            for topic in ("status", "odometry")
        )
        topic = f"{node}/command"
        observer.node.create_subscription(
            message_type(topic), topic, lambda data: self._keep(decode(topic, data)), 1, raw=True
        )
        observer.wait(lambda: observer.node.count_publishers(topic))

    def _keep(self, message):
        self._answers[round(time_from(message), 3)] = command_from(message)

    def _control(self, state, reference, elapsed):
        # Until the two have found each other, messages are lost, so it asks with new stamps.
        for early in range(1000, 2000):
            if self._answers:
                break
            self._odometry.publish(encode_odometry(at(early, state.position[2], 150)))
            self._observer.rclpy.spin_once(self._observer.node, timeout_sec=0.1)
        stamp, message = round(state.t, 3), encode_odometry(state)
        self._observer.wait(lambda: stamp in self._answers or self._odometry.publish(message))
        return self._answers[stamp]


@pytest.mark.ros
@pytest.mark.waiting
@pytest.mark.parametrize(("name", "node"), [("anfis", "anfis"), ("neuro-sliding", "neuro_sliding")])
def test_each_node_steps_depth_and_heading_in_waves(name, node, blind, tmp_path, observer):
    from wavehold_ros.preparation import make_graph

    given = {"controller": name, "out": str(tmp_path / "out"), "namespace": NAMESPACE}
    given["link"] = f"udpin:127.0.0.1:{free_port()}"  # a real vehicle may send to the usual one
    parameters = make_graph("vehicle", given).nodes[node]
    command = [sys.executable, "-m", f"wavehold_ros.nodes.{node}", "--ros-args"]
    for key in ("controller", "out"):
        command += ["-p", f"{key}:={parameters[key]}"]
    with subprocess.Popen([*command, "-r", f"__ns:={NAMESPACE}"]) as process:
        try:
            remote = OverRos(observer, node)
            remote.status.publish(encode_status(0.0, name, Status("engaged", "", 1, THROUGH_SOUTH)))
            assert_steps_and_holds(remote, blind)
            remote.status.publish(encode_status(0.0, name, Status("disengaged", "", 1, None)))
            observer.wait((learned := tmp_path / "out" / "learned.safetensors").exists)
        finally:
            process.terminate()
    assert (process.returncode, load_depth_heading(learned).controller) == (0, name)
