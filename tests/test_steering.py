"""The depth and heading controllers on the BlueROV2, with no DVL and no motion model."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest

from ros_graph import NAMESPACE, graph
from wavehold import Reference, State, WaveholdError, make_controller
from wavehold.cli.doctor import Request, run_doctor
from wavehold.cli.steering import run_fit
from wavehold.control.steering.controller import LAWS, keep_learned
from wavehold.control.steering.model import LEARNERS, SHIPPED_ANFIS, load_steering, save_steering
from wavehold.frames import from_euler, to_euler, wrap
from wavehold.learning.model import SHIPPED_MODEL
from wavehold.logs.reading import read_log
from wavehold.settings import changed
from wavehold.sim import plant
from wavehold.sim.loop import Hooks, simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.studies.replay import Playback, replay
from wavehold.studies.single import Experiment, write_bag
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


@each_controller
def test_it_steps_through_south_and_holds_against_the_bottom(name, blind):
    sea, wanted = changed(load_sea("coastal"), vehicle_heading=150), goal(3.2, -150)
    run = simulate(
        Scenario(sea, blind, 1, 35), make_controller(name, vehicle=blind), Hooks(lambda _: wanted)
    )
    columns, settled = run.columns(), run.t > 20
    assert np.abs(columns["yaw"]).min() > math.radians(135)
    assert np.abs(wrap(columns["yaw"][settled] + math.radians(150))).max() < math.radians(4)
    # Following the pressure would leave an error as large as its head.
    error = np.sqrt(np.mean((columns["z"][settled] - 3.2) ** 2))
    assert error < 0.6 * run.truth[settled, plant.HEAD].std()
    assert not run.notices


@each_controller
def test_it_flies_a_vehicle_far_from_its_file_on_uneven_steps(name, vehicle):
    actual = changed(
        vehicle,
        body={"added_mass": [6, 7, 9, 0.19, 0.14, 0.08]},
        thrusters={"command_delay": 0.09},
    )
    hull = plant.Plant(actual, changed(load_sea("coastal"), height=0, current=[0, 0]), 0, 30)
    controller, rng, rows = make_controller(name), np.random.default_rng(0), []
    while hull.truth[plant.TIME] < 18:
        rows.append(hull.step(int(rng.integers(2, 8)))[-1])
        hull.command(controller.step(plant.state_of(rows[-1]), goal(3.0, 70)))
    last = np.array(rows[-50:]).T
    assert np.abs(last[plant.POSITION + 2] - 3).max() < 0.02
    assert np.abs(np.degrees(to_euler(last[plant.ATTITUDE :])[2]) - 70).max() < 2


@each_controller
def test_it_takes_over_and_moves_its_goal_without_a_jump(name, vehicle):
    controller, before = make_controller(name), np.array([0, 0, 0.3, 0, 0, -0.2])
    controller.reset(before)
    commands = held(controller, goal(4.0, 170), 0.1)
    assert commands[0] == pytest.approx(before)
    thrust = ThrustMap(vehicle.thrusters)
    assert np.abs(np.diff(thrust.wrench(commands), axis=0) / thrust.axis_unit).max() < 0.1


@each_controller
def test_a_vehicle_that_was_stuck_is_not_wound_up(name, control, vehicle):
    weak = changed(control, limits={"thrust": 0.1})
    controller = make_controller(name, settings=weak)
    stuck = held(controller, goal(5.0), 20)
    thrust = ThrustMap(vehicle.thrusters)
    assert thrust.load(thrust.wrench(stuck[-1])) == pytest.approx(0.1, abs=0.01)
    assert stuck[-1, 2] > 0 > held(controller, goal(5.0), 3, start=20, depth=5.3)[-1, 2]


@each_controller
def test_it_needs_only_depth_and_heading_and_goes_neutral_without_them(name):
    controller, nan = make_controller(name), math.nan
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


def test_it_follows_the_operators_velocity(blind):
    sea, wanted = changed(load_sea("coastal"), height=0), Reference((0, 0, 0.1, 0, 0, 0.3))
    run = simulate(Scenario(sea, blind, 0, 14), make_controller("anfis"), Hooks(lambda _: wanted))
    assert run.velocity[run.t > 9].mean(axis=0)[[2, 5]] == pytest.approx([0.1, 0.3], abs=0.02)


@pytest.mark.parametrize("name", LEARNERS)
def test_what_it_learned_is_saved_and_flown_again(name, control, tmp_path):
    settings = changed(control, anfis={"adaptation": 1})
    controller = make_controller(name, settings=settings)
    untaught = held(controller, goal(2.05, 5), 3)
    keep_learned(controller, tmp_path)
    again = make_controller(name, tmp_path / "learned.safetensors", settings=settings)
    for own, read in zip(controller.learned().axes, again.learned().axes, strict=True):
        assert {key: each.tolist() for key, each in own.items()} == {
            key: each.tolist() for key, each in read.items()
        }
    assert held(again, goal(2.05, 5), 0.5)[-1, 2] > untaught[12, 2]
    controller.reset()
    assert np.array_equal(held(controller, goal(2.05, 5), 3), untaught)


def test_a_wrong_or_damaged_model_is_refused(tmp_path):
    for name in ("lstm-mpc", "neuro-sliding"):
        with pytest.raises(WaveholdError, match=f"for the anfis controller, not {name}"):
            make_controller(name, SHIPPED_ANFIS)
    model, path = load_steering(SHIPPED_ANFIS), tmp_path / "bad.safetensors"
    for key, tensor in model.axes[0].items():
        for bad in (tensor[:-1], tensor * np.nan, tensor + 1e9):
            save_steering(replace(model, axes=(model.axes[0] | {key: bad}, model.axes[1])), path)
            with pytest.raises(WaveholdError, match="damaged"):
                make_controller("anfis", path)
    path.write_bytes(SHIPPED_ANFIS.read_bytes()[:-9])
    with pytest.raises(WaveholdError, match="not a whole"):
        make_controller("anfis", path)


def test_a_fitted_anfis_serves_sim_replay_and_doctor(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("wavehold.studies.steering.thrusters.ITERATIONS", 15)
    rov, out = tmp_path / "rov.yaml", tmp_path / "rov.safetensors"
    rov.write_text("body: {mass: 18}\nthrusters: {lag: 0.2}\ndvl: {loss: 1}\n")
    with pytest.raises(WaveholdError, match="is not a model"):
        run_fit(rov, str(rov), None, 7)
    run_fit(out, str(rov), None, 7)
    assert "before and after" in (tmp_path / "rov.safetensors.html").read_text()

    experiment = Experiment.load("basin-irregular", str(rov), out, None, 0, 12)
    run = experiment.run("anfis")
    assert run.score().mae[2] < 0.8 * experiment.run("none").score().mae[2]
    about = experiment.description() | {"controller": "anfis"}
    write_bag(tmp_path / "bag", run, experiment.scenario.hold_point(), about)
    own, other = (
        Playback(read_log(tmp_path / "bag"), "anfis", model, None, None) for model in (out, None)
    )
    replayed = replay(own)
    assert np.nanmax(np.abs(replayed.command - replayed.logged)) < 0.01
    assert (len(own.warnings), len(other.warnings)) == (0, 1)

    capsys.readouterr()
    run_doctor(Request(None, "anfis", str(out), None, None, False, 0, False, True))
    assert json.loads(capsys.readouterr().out)["checks"][-1]["level"] == "ok"


def test_a_motion_model_only_lends_its_vehicle_and_rate():
    given, plain = make_controller("anfis", SHIPPED_MODEL), make_controller("anfis")
    assert np.array_equal(held(given, goal(2.2), 1), held(plain, goal(2.2), 1))


def test_it_flies_through_the_autopilot_and_so_does_its_fallback(rig, ardusub, blind):
    flown = rig(ardusub, "neuro-sliding", sea="coastal", vehicle=blind).run(4).hold(1)
    place = flown.supervisor.reference.position
    assert not flown.supervisor.steer(flown.t, Reference(None, (*place[:2], 3.0), LEVEL))
    flown.run(9)
    assert flown.supervisor.mode == "engaged"
    assert flown.supervisor.axes_held == (False, False, True, True, True, True)
    assert flown.truths[-1][plant.POSITION + 2] == pytest.approx(3.0, abs=0.15)
    flown.dead.add("controller")
    assert flown.run(4).supervisor.mode == "fallback"
    assert flown.truths[-1][plant.POSITION + 2] == pytest.approx(3.0, abs=0.2)


@pytest.mark.ros
@pytest.mark.parametrize("name", ["anfis", "neuro-sliding"])
def test_each_node_steps_depth_and_heading_in_waves(name, tmp_path, observer):
    from geometry_msgs.msg import PoseStamped

    (rov := tmp_path / "rov.yaml").write_text("dvl: {loss: 1}\n")
    # Short waves, whose pressure swings by twice the error that is allowed.
    (sea := tmp_path / "sea.yaml").write_text(
        "waves: regular\nheight: 0.3\nperiod: 3\nwater_depth: 6\nvehicle_depth: 1\n"
        "vehicle_heading: 160\n"
    )
    with graph(tmp_path / "out", f"controller:={name}", f"vehicle:={rov}", f"sea:={sea}") as up:
        publisher, wanted = (
            observer.node.create_publisher(PoseStamped, "setpoint", 1),
            PoseStamped(),
        )
        assert observer.state("engaged").controller == name
        observer.more("command", 10)
        # 1.3 m deep and 200 degrees from north, in east-north-up.
        wanted.pose.position.z, half = -1.3, math.radians(90 - 200) / 2
        wanted.pose.orientation.z, wanted.pose.orientation.w = math.sin(half), math.cos(half)
        for _ in range(10):
            publisher.publish(wanted)
            observer.more("ground_truth", 15)
        poses = [message.pose.pose for message in observer.more("ground_truth", 75)]
        assert observer.heard["status"][-1].state == "engaged"
        nodes = {each.status[0].name for each in observer.heard["diagnostics"]}
    assert up.returncode == 0, up.output
    assert f"{NAMESPACE}/{name.replace('-', '_')}" in nodes
    depths = np.array([-pose.position.z for pose in poses])
    turns = [2 * (math.atan2(pose.orientation.z, pose.orientation.w) - half) for pose in poses]
    pressure_head = 0.15 * math.exp(-1.3 * (2 * math.pi / 3) ** 2 / 9.81) / math.sqrt(2)
    assert np.sqrt(np.mean((depths - 1.3) ** 2)) < 0.5 * pressure_head
    assert np.abs(wrap(np.array(turns))).max() < math.radians(4)
    assert load_steering(tmp_path / "out" / "learned.safetensors").controller == name
