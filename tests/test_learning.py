import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file, save_file

from wavehold import WaveholdError
from wavehold.core.settings import changed
from wavehold.learning.dataset import choose_sampling, split, stretches
from wavehold.learning.delay import estimate_delay
from wavehold.learning.evaluation import evaluate
from wavehold.learning.network import STRIDE, Residual
from wavehold.learning.pretrain import collect
from wavehold.learning.settings import load_training
from wavehold.learning.training import _safer, train
from wavehold.learning.validation import Check
from wavehold.logs.log import Log, motion_log
from wavehold.logs.mapping import load_map
from wavehold.logs.reading import read_log
from wavehold.models.motion import SHIPPED_MODEL, load_model, save_model
from wavehold.models.predictor import Predictor, predict_ahead
from wavehold.models.query import predict_velocities
from wavehold.vehicle.thrust import ThrustMap

QUICK = changed(
    load_training(), window=0.8, units=16, updates=300, noise_floor=[0.003] * 6, rollout=1
)


def toy(vehicle, seed, rows=4000, rate=10):
    """Six masses with strong quadratic drag, which a linear model cannot follow."""
    rng, thrust = np.random.default_rng(seed), ThrustMap(vehicle.thrusters)
    command = rng.uniform(-0.3, 0.3, (rows // 4, 6)).repeat(4, axis=0)
    push, velocity = thrust.wrench(command) / thrust.axis_unit, np.zeros((rows, 6))
    for row in range(1, rows):
        last = velocity[row - 1]
        velocity[row] = last + 0.4 * push[row - 1] - 1.2 * last * np.abs(last)
    return np.arange(rows) / rate, velocity + rng.normal(0, 5e-4, (rows, 6)), command


def toy_log(vehicle, seed, rows=4000):
    return motion_log(f"toy-{seed}", *toy(vehicle, seed, rows))


def samples_for(model, rows, seed=0):
    return model.mean + model.scale * np.random.default_rng(seed).normal(
        0, 0.5, (rows, len(model.mean))
    )


def primed(model, past):
    predictor = Predictor(model)
    for sample in past:
        predictor.advance(sample[: model.motions], sample[model.motions :])
    return predictor


@pytest.mark.parametrize("look_back", [False, True])
@pytest.mark.parametrize("steps", [1, 5])
def test_numpy_matches_torch(model, steps, look_back):
    torch.manual_seed(0)
    settings = changed(load_training(), units=8, look_back=look_back)
    mixing = np.random.default_rng(0).normal(size=(700, (model.window + 1) * 12))
    network = Residual(model, settings, np.full(6, 0.3), mixing.T @ mixing / 700)
    torch.nn.init.normal_(network.change, std=0.1)
    torch.nn.init.normal_(network.head.weight)
    torch.nn.init.normal_(network.head.bias)
    samples = samples_for(model, model.window + 30)
    scaled = (samples - model.mean) / model.scale
    chunk = torch.tensor(scaled[None], dtype=torch.float32)
    with torch.no_grad():
        errors = network(chunk, 0, steps, torch.zeros(1, 2, dtype=bool), 0).numpy()
    ahead = predict_ahead(network.export(model), samples, steps)[:: 1 if steps == 1 else STRIDE]
    origins = range(model.window, len(samples) - steps + 1, 1 if steps == 1 else STRIDE)
    actual = np.array([samples[origin : origin + steps, :6] for origin in origins])
    assert_allclose((ahead - actual) / model.scale[:6], errors, atol=2e-4)


@pytest.mark.parametrize("window", [None, 1, 3])
def test_rollout_matches_batch_prediction_and_finite_differences(model, window):
    model = replace(model, linear=model.linear[:, -(window or model.window) :])
    samples, steps = samples_for(model, 80), 7
    predictor, motion, plan = primed(model, samples[:72]), samples[72, :6], samples[72:79, 6:]
    basis = np.random.default_rng(1).normal(size=(steps, 6, 5)) * model.scale[6:, None]
    basis[:2, :, 2:] = basis[:4, :, 4:] = basis[5] = 0  # as the MPC's later moves start later
    predicted, sensitivity = predictor.roll_out(motion, plan, basis)
    assert_allclose(predicted, predict_ahead(model, samples, steps)[-1], atol=1e-12)
    for unknown in range(5):
        ahead, behind = (
            predictor.roll_out(motion, plan + h * basis[..., unknown], basis)[0]
            for h in (1e-5, -1e-5)
        )
        assert_allclose(sensitivity[..., unknown], (ahead - behind) / 2e-5, atol=1e-8)


def test_a_prediction_reads_no_future_motion(model):
    samples = samples_for(model, model.window + 6)
    blind = samples.copy()
    blind[model.window :, :6] = np.nan
    assert_array_equal(predict_ahead(model, blind, 6), predict_ahead(model, samples, 6))


def test_query_answers_a_forward_command_with_forward_motion(model):
    still = np.zeros((model.window, 6))
    planned = np.tile([0.3, 0, 0, 0, 0, 0], (8, 1))
    answer = predict_velocities(model, still, np.empty(0), still[1:], planned)
    assert 0.1 < answer[-1, 0] < 0.3  # 20 N on 20 kg for about 0.17 s
    with pytest.raises(WaveholdError, match=f"needs {model.window} past velocities"):
        predict_velocities(model, still[1:], np.empty(0), still[2:], planned)


def test_the_lstm_learns_what_the_linear_path_cannot(vehicle):
    model, _ = train([toy_log(vehicle, 0, 12000)], vehicle, changed(QUICK, updates=1000, units=32))
    result = evaluate(model, [toy_log(vehicle, 1)])
    assert (result.model[-1] < 0.7 * result.linear[-1]).all()
    assert (result.linear < result.persistence).all()


def test_the_test_share_has_no_say_in_the_model(vehicle):
    t, velocity, command = toy(vehicle, 0)
    log, altered = (
        motion_log("toy", t, velocity + shift * (t >= 340)[:, None], command) for shift in (0, 5)
    )
    (first, score), (second, other) = (
        train([each], vehicle, changed(QUICK, updates=20)) for each in (log, altered)
    )
    for name in ("mean", "scale", "linear", "gates", "output", "error"):
        assert_array_equal(getattr(first, name), getattr(second, name))
    assert_allclose(first.mean[:6], velocity[:2800].mean(axis=0))
    assert (other.model > 2 * score.model).any()


def test_split_keeps_time_order_and_shares_no_sample():
    parts = [np.arange(60.0)[:, None], np.arange(60.0, 100)[:, None]]
    pieces = [
        [(part[0, 0], part[-1, 0]) for part in share] for share in split(parts, (0.7, 0.15, 0.15))
    ]
    assert pieces == [[(0, 59), (60, 69)], [(70, 84)], [(85, 99)]]


def samples_of(log, vehicle):
    return stretches(log, choose_sampling([log], 25), 6, ThrustMap(vehicle.thrusters))


def test_a_fast_log_is_averaged_and_a_gap_breaks_it(vehicle):
    t, velocity, command = toy(vehicle, 0, 400, rate=100)
    velocity[200:220] = np.nan
    log = motion_log("toy", t, velocity, command)
    assert choose_sampling([log], 25) == (25, True, True, 4)
    first, second = samples_of(log, vehicle)
    assert (len(first), len(second)) == (51, 45)
    assert_allclose(first[1:50, :6], velocity[1:197].reshape(-1, 4, 6).mean(axis=1), atol=1e-9)
    assert_allclose(second[:, 6:], ThrustMap(vehicle.thrusters).wrench(command[220::4]), atol=1e-6)


def test_a_tone_at_the_models_rate_does_not_alias(vehicle):
    t = np.arange(400) / 100
    tone = np.cos(2 * np.pi * 25 * t)[:, None] * np.ones(6)
    assert (
        np.abs(samples_of(motion_log("tone", t, tone, 0 * tone), vehicle)[0][1:, :6]).max() < 1e-9
    )


@pytest.mark.parametrize("rates", [(100, 100, 100), (10, 100, 10), (10, 25, 50), (33, 47, 21)])
def test_no_sample_sees_later_motion(vehicle, rates):
    def samples(later):
        log, rng = Log("mixed", "arrays"), np.random.default_rng(0)
        for (name, width), rate in zip(
            (("velocity", 3), ("rates", 3), ("command", 6)), rates, strict=True
        ):
            t = np.arange(20 * rate) / rate
            jump = later * (t > 10 + 1e-9)[:, None] * (name != "command")
            log.add(name, t, rng.uniform(-0.3, 0.3, (len(t), width)) + jump, name)
        return samples_of(log, vehicle)[0], round(10 * choose_sampling([log], 25).rate)

    (plain, row), (altered, _) = samples(0), samples(1)
    assert_allclose(plain[: row + 1], altered[: row + 1], atol=1e-12)
    assert np.abs(plain[row + 2] - altered[row + 2])[:6].min() > 0.1


@pytest.mark.parametrize("state", ["armed", "aided"])
def test_no_stretch_crosses_even_a_brief_disarm_or_loss_of_the_dvl(vehicle, state):
    log = toy_log(vehicle, 0, 400)
    log.add(state, np.array([0, 20.02, 20.05]), np.array([1, 0, 1]), state)
    assert [len(part) for part in samples_of(log, vehicle)] == [200, 199]


def test_logs_that_cannot_teach_are_refused(vehicle):
    t, velocity, command = toy(vehicle, 0)
    with pytest.raises(WaveholdError, match="never vary the thrust in surge, sway"):
        train([motion_log("toy", t, velocity, command * 0)], vehicle, QUICK)
    with pytest.raises(WaveholdError, match="toy-1: too short"):
        train([toy_log(vehicle, 1, 80)], vehicle, QUICK)
    with pytest.raises(WaveholdError, match="t must be seconds"):
        train([motion_log("toy", t * 1000, velocity, command)], vehicle, QUICK)


@pytest.mark.parametrize("delay", [0.05, 0.2])
def test_the_delay_is_found_in_waves_and_under_feedback(vehicle, control, delay):
    slow = changed(vehicle, thrusters={"command_delay": delay})
    log, thrust = collect(slow, control, 25, None, 1), ThrustMap(vehicle.thrusters)
    assert estimate_delay(log, thrust) == pytest.approx(delay + 0.035, abs=0.025)
    unrelated = motion_log("toy", *toy(vehicle, 0)[:2], toy(vehicle, 1)[2])
    assert estimate_delay(unrelated, thrust) is None
    assert estimate_delay(motion_log("slow", *toy(vehicle, 0, rate=2)), thrust) is None


def test_model_file_round_trip(model, tmp_path):
    save_model(model, tmp_path / "copy.safetensors")
    copy = load_model(tmp_path / "copy.safetensors")
    assert (copy.rate, copy.vehicle, copy.provenance) == (
        model.rate,
        model.vehicle,
        model.provenance,
    )
    assert copy.provenance["source"] == "simulation"
    samples = samples_for(model, 80)
    assert_array_equal(predict_ahead(copy, samples, 3), predict_ahead(model, samples, 3))


def test_bad_model_files_are_named(model, tmp_path):
    path = tmp_path / "bad.safetensors"
    for content in (b"", b"\x80\x04pickle", SHIPPED_MODEL.read_bytes()[:-100]):
        path.write_bytes(content)
        with pytest.raises(WaveholdError, match="not a whole wavehold model"):
            load_model(path)
    for damage in (
        {"bias": model.bias * np.nan},
        {"bias": model.bias[:3]},
        {"scale": 0 * model.scale},
    ):
        save_model(replace(model, **damage), path)
        with pytest.raises(WaveholdError, match="damaged"):
            load_model(path)
    save_file(load_file(SHIPPED_MODEL), path, metadata={"wavehold": json.dumps({"version": 99})})
    with pytest.raises(WaveholdError, match=r"format 99.*upgrade"):
        load_model(path)


def test_real_tank_runs_beat_the_linear_baseline(vehicle, measured):
    def runs(*numbers):
        paths = (measured / "tank" / f"odom-12-01-2024-run{number}.csv.gz" for number in numbers)
        return [read_log(path, load_map("ocean-systems-lab")) for path in paths]

    model, _ = train(
        runs(1, 2, 4, 6, 7, 9, 11, 13, 14), vehicle, changed(load_training(), updates=800)
    )
    result = evaluate(model, runs(5, 10, 16))
    assert (result.model[5] / result.linear[5]).mean() < 0.95


def test_a_links_hiccups_are_bridged_and_a_longer_silence_is_not(vehicle):
    t, velocity, command = toy(vehicle, 0, 2000, rate=100)
    log, heard = Log("radio", "arrays"), (np.arange(2000) % 50 < 43) & ((t < 10) | (t > 10.4))
    log.add("velocity", t[::10], velocity[::10, :3], "velocity")
    log.add("rates", t[heard], velocity[heard, 3:], "rates")
    log.add("command", t[heard], command[heard], "command")
    assert [len(part) for part in samples_of(log, vehicle)] == [100, 95]


def test_the_delay_is_found_wherever_a_long_dive_is_driven(vehicle):
    t, velocity, command = toy(vehicle, 0, 20000)
    driven = (t < 100)[:, None]
    log = motion_log("toy", t, velocity * driven, np.roll(command, -2, axis=0) * driven)
    assert estimate_delay(log, ThrustMap(vehicle.thrusters)) == pytest.approx(0.2, abs=0.015)


def test_evaluation_says_when_a_log_never_had_a_dvl(vehicle, model):
    log = motion_log("toy", *toy(vehicle, 0, 400, rate=25))
    log.add("aided", np.zeros(1), np.zeros(1), "EKF")
    with pytest.raises(WaveholdError, match="u and v were never measured"):
        evaluate(model, [log])


@pytest.mark.parametrize(
    "part",
    [{"settings": []}, {"settings": {"noise_floor": [1]}}, {"logs": [1]}, {"left_to_pid": 1}],
)
def test_a_damaged_provenance_is_named(model, tmp_path, part):
    save_model(replace(model, provenance=model.provenance | part), tmp_path / "model")
    with pytest.raises(WaveholdError, match=f"its provenance: {next(iter(part))}"):
        load_model(tmp_path / "model")


@pytest.mark.parametrize(
    ("seconds", "error", "motion", "kept"),
    [(180, 0.97, 1.3, False), (180, 0.97, 1, True), (180, 0.8, 1.3, True), (600, 0.97, 1.3, True)],
)
def test_a_short_logs_lstm_that_predicts_little_better_must_hold_as_well(
    seconds, error, motion, kept
):
    """Its error, and its motion at the margins, are given as shares of the linear path's."""
    linear = load_model(SHIPPED_MODEL).linear_part()
    model, plain = replace(linear, error=error * linear.error), Check(*np.full((3, 6), 0.01))
    plain = replace(plain, pid=10 * plain.pid)
    own = replace(plain, at_margins=motion * plain.at_margins)
    chosen, check = _safer(model, own, linear, SimpleNamespace(check=lambda _: plain), seconds)
    assert chosen is (model if kept else linear)
    assert check is (own if kept else plain)
