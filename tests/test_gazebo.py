"""Gazebo against the physics plant. `pytest -rP` shows the figures of docs/gazebo.md."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose

from wavehold import WaveholdError, make_controller
from wavehold.core.frames import flip_body, from_euler, to_world
from wavehold.core.settings import changed
from wavehold.sim import plant as column
from wavehold.sim.gazebo import plant as gazebo
from wavehold.sim.gazebo.world import world_sdf
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.vehicle.parameters import load_vehicle

PLANTS = ("physics", "gazebo")
DEEP = changed(load_sea("calm"), water_depth=200, vehicle_depth=50)
VELOCITIES = slice(column.VELOCITY, column.ACCELERATION)
IMU_INPUTS = slice(column.ACCELERATION, column.WATER_ACCELERATION)
needs_gazebo = pytest.mark.gazebo


def plant_of(name, vehicle, sea=DEEP, rate=100):
    return closing(Scenario(sea, changed(vehicle, imu={"rate": rate}), 0, 30, name).make_plant())


def fly(name, vehicle, sea, rate, commands):
    """Hold each command for a second."""
    with plant_of(name, vehicle, sea, rate) as plant:
        rows = []
        for command in commands:
            plant.command(np.array(command, dtype=float))
            rows.append(plant.step(rate))
        return np.concatenate(rows)


def worst_share(ours, theirs, columns):
    """The RMS difference over the RMS value, in the column where that is largest."""
    ours, theirs = ours[:, columns], theirs[:, columns]
    return np.sqrt(np.square(theirs - ours).sum(axis=0) / np.square(ours).sum(axis=0)).max()


def assert_agree(vehicle, sea, rate, commands, share):
    ours, theirs = (fly(name, vehicle, sea, rate, commands) for name in PLANTS)
    velocity, imu = worst_share(ours, theirs, VELOCITIES), worst_share(ours, theirs, IMU_INPUTS)
    print(f"velocity {velocity:.2%}, IMU inputs {imu:.2%}")
    assert 0 < velocity < share
    assert imu < 1.5 * share
    pose = slice(column.POSITION, column.VELOCITY)
    assert_allclose(theirs[:, pose], ours[:, pose], atol=share)
    assert_allclose(theirs[:, column.HEAD :], ours[:, column.HEAD :], atol=share)
    assert (theirs[:, column.TIME] == ours[:, column.TIME]).all()
    return theirs


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@needs_gazebo
@pytest.mark.parametrize("rate", [100, 400])
def test_it_drifts_in_waves_like_the_physics_plant(vehicle, rate):
    assert_agree(vehicle, load_sea(), rate, np.zeros((20, 6)), 3 / rate)


@needs_gazebo
@pytest.mark.parametrize("rate", [100, 333, 400])
def test_it_answers_thrust_steps_like_the_physics_plant(vehicle, rate):
    commands = np.random.default_rng(0).uniform(-0.2, 0.2, (10, 6))
    assert_agree(vehicle, DEEP, rate, commands, 3 / rate)


@needs_gazebo
def test_the_standard_frame_answers_thrust_in_waves_like_the_physics_plant():
    commands = np.random.default_rng(0).uniform(-0.15, 0.15, (8, 6))
    assert_agree(load_vehicle("bluerov2"), load_sea("coastal"), 200, commands, 0.03)


@needs_gazebo
def test_it_sheds_added_mass_where_it_breaks_the_surface(vehicle):
    buoyant = changed(vehicle, body={"volume": 0.02})
    rows = assert_agree(buoyant, load_sea("basin-regular"), 400, np.zeros((6, 6)), 0.02)
    assert rows[:, column.HEADROOM].min() < -0.08


@needs_gazebo
@pytest.mark.parametrize("name", ["lstm-mpc-fixed", "pid"])
def test_a_hold_scores_the_same_in_both_plants(vehicle, name):
    ours, theirs = (
        simulate(
            Scenario(load_sea(), vehicle, 0, 60, plant), make_controller(name, vehicle=vehicle)
        )
        .score()
        .mae
        for plant in PLANTS
    )
    print(f"physics {ours}, gazebo {theirs}, worst axis {np.abs(theirs / ours - 1).max():.2%}")
    assert_allclose(theirs, ours, rtol=0.05)


@needs_gazebo
def test_the_default_hold_scores_the_same_on_a_vehicle_that_it_is_not_told_of():
    told, true = load_vehicle(), load_vehicle("bluerov2-heavy-wu")
    ours, theirs = (
        simulate(Scenario(load_sea(), told, 0, 60, plant, true_vehicle=true), make_controller())
        .score(20)
        .mae[:3]
        .mean()
        for plant in PLANTS
    )
    print(f"physics {1000 * ours:.1f} mm/s, gazebo {1000 * theirs:.1f}")
    assert theirs == pytest.approx(ours, rel=0.1)


@needs_gazebo
def test_the_floor_stops_a_dive_and_the_imu_feels_it(vehicle):
    dive, rise = [0, 0, 0.3, 0, 0, 0], [0, 0, -0.2, 0, 0, 0]
    rows = fly("gazebo", vehicle, load_sea("calm"), 100, [dive] * 5 + [rise] * 2)
    assert rows[:, column.FLOOR_GAP].min() > -0.005
    assert abs(rows[499, column.FLOOR_GAP]) < 0.003
    assert abs(rows[499, column.VELOCITY + 2]) < 2e-3
    assert rows[:500, column.ACCELERATION + 2].sum() / 100 == pytest.approx(0, abs=0.01)
    assert rows[-1, column.FLOOR_GAP] > 0.05


@needs_gazebo
def test_single_ticks_match_a_batch_and_are_cheap(vehicle):
    def both_processes():
        usage = os.times()
        return usage.user + usage.system + usage.children_user + usage.children_system

    def flown(batch, ticks):
        start = both_processes()
        with plant_of("gazebo", vehicle, load_sea(), 400) as plant:
            plant.gains[0] = 0
            plant.drive(np.full(8, 40))
            rows = np.concatenate([plant.step(batch) for _ in range(ticks // batch)])
        return rows, both_processes() - start

    flown(1, 1)  # loads the kernels
    (_, to_start), ticks = flown(1, 1), 10_000
    (single, singly), (batch, batched) = flown(1, ticks), flown(ticks, ticks)
    print(f"CPU ms a tick: {1e3 * (singly - to_start) / ticks:.2f} singly,", end=" ")
    print(f"{1e3 * (batched - to_start) / ticks:.2f} batched; CPU s to start: {to_start:.1f}")
    assert_allclose(single, batch, atol=1e-9)
    assert not single[:, column.THRUST].any() and single[:, column.THRUST + 1].all()
    assert (singly - to_start) / ticks < 1e-3


@needs_gazebo
def test_gazebo_stays_on_loopback_and_ends_on_close(vehicle, monkeypatch):
    monkeypatch.setenv("GZ_PARTITION", "users-own")
    with plant_of("gazebo", vehicle) as plant:
        variables = Path(f"/proc/{plant.process.pid}/environ").read_text().split("\0")
        assert "GZ_IP=127.0.0.1" in variables
        assert any(line.startswith("GZ_PARTITION=wavehold-") for line in variables)
    assert not running(plant.process.pid)
    with pytest.raises(WaveholdError, match="closed"):
        plant.step()


@needs_gazebo
def test_gazebo_ends_when_its_parent_is_killed(tmp_path):
    script = """
import os
from wavehold.sim.gazebo.plant import GazeboPlant
from wavehold.sim.sea import load_sea
from wavehold.vehicle.parameters import load_vehicle
plant = GazeboPlant(load_vehicle(), load_sea(), 0, 10)
print(plant.process.pid, flush=True)
os.kill(os.getpid(), 9)
"""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    parent = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    pid, deadline = int(parent.stdout), time.monotonic() + 5
    while running(pid):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert not list(tmp_path.iterdir())


@needs_gazebo
@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_frozen_gazebo_is_reported(vehicle, fault, monkeypatch):
    monkeypatch.setattr(gazebo, "REPLY_TIMEOUT", 2)
    with plant_of("gazebo", vehicle) as plant:
        plant.step(50)
        os.kill(plant.process.pid, fault)
        with pytest.raises(WaveholdError, match=r"Gazebo stopped answering at 0\.5"):
            plant.step(500)
        assert not running(plant.process.pid)


@needs_gazebo
def test_a_vehicle_too_light_for_its_damping_is_named(vehicle):
    body = {"inertia": [1e-4] * 3, "added_mass": [0] * 6}
    light = plant_of("gazebo", changed(vehicle, body=body), load_sea())
    with light as plant, pytest.raises(WaveholdError, match="too light"):
        plant.step(500)


def test_a_change_in_mid_run_is_refused(vehicle):
    with pytest.raises(WaveholdError, match="only the physics plant"):
        Scenario(DEEP, vehicle, 0, 30, "gazebo", changes=((10.0, vehicle),))


def test_the_world_follows_the_vehicle_file(vehicle):
    body = {"mass": 20, "inertia": [0.3, 0.4, 0.5], "added_mass": [1, 2, 3, 4, 5, 6]}
    vehicle = changed(vehicle, body=body, imu={"rate": 400})
    sdf = world_sdf(vehicle, load_sea(), (1, 2, 0.3), from_euler(0, 0, np.pi / 2))
    world = ElementTree.fromstring(sdf).find("world")

    def numbers(path):
        return [float(word) for found in world.findall(path) for word in found.text.split()]

    link = "model[@name='vehicle']/link"
    assert numbers("physics/max_step_size") == [0.0025]
    assert numbers(f"{link}/inertial/mass") == [20]
    assert numbers(f"{link}/inertial/inertia/*") == [0.3, 0.4, 0.5]
    assert numbers(f"{link}/inertial/fluid_added_mass/*") == [1, 2, 3, 4, 5, 6]
    # Heading east is Gazebo's zero.
    assert_allclose(numbers("model[@name='vehicle']/pose"), [2, 1, -0.3, 0, 0, 0, 1], atol=1e-12)
    assert numbers(f"{link}/collision/pose")[:3] == [0, 0, 0.01]
    floor = "model[@name='basin']/link/collision"
    top = numbers(f"{floor}/pose")[2] + numbers(f"{floor}/geometry/box/size")[2] / 2
    assert top == pytest.approx(-0.7)
    for motor, line in enumerate(vehicle.thrusters.allocation()[:3].T):
        *position, x, y, z, w = numbers(f"{link}/visual[@name='thruster_{motor + 1}']/pose")
        assert_allclose(flip_body(position), vehicle.thrusters.positions[motor])
        assert abs(line @ flip_body(to_world((w, x, y, z), (0, 0, 1)))) == pytest.approx(1)


def test_without_gazebo_one_line_says_how_to_get_it(cli, tmp_path):
    environment = os.environ | {"WAVEHOLD_GAZEBO": str(tmp_path / "missing")}
    done = cli("sim", "--plant", "gazebo", "--controller", "pid", "--out", "run", env=environment)
    assert done.returncode != 0
    assert "make gazebo" in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "run").exists()


def test_a_broken_install_is_reported_with_its_own_error(vehicle, tmp_path, monkeypatch):
    bindings, python = tmp_path / "lib/python3/site-packages/gz/sim.so", tmp_path / "bin/python"
    for path in (bindings, python):
        path.parent.mkdir(parents=True)
        path.touch(0o755)
    python.write_text("#!/bin/sh\necho 'ImportError: libgz-sim' >&2\n")
    monkeypatch.setenv("WAVEHOLD_GAZEBO", str(tmp_path))
    with pytest.raises(WaveholdError, match=r"did not start \(ImportError.*make gazebo"):
        plant_of("gazebo", vehicle)


def test_the_make_target_names_micromamba_when_that_is_missing(tmp_path):
    command = [shutil.which("make"), "-C", Path(__file__).parents[1], "gazebo"]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode != 0
    assert "needs micromamba" in done.stderr
