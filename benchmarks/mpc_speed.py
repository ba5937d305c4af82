"""The control step beside acados SQP_RTI with the LSTM as its dynamics, and at other sizes.

    python benchmarks/mpc_speed.py

The baseline has our model's LSTM, horizon and limits, and replays the same closed loop. In its
favour, its state leaves out the linear path's past, only its solver calls are timed, and no
simulator runs between them. `lstm-mpc` has another model, so it gets no ratio. Times are CPU time.
"""

import os
import tempfile
import time
from contextlib import chdir
from dataclasses import replace
from itertools import pairwise
from unittest.mock import patch

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from wavehold import make_controller
from wavehold.control.mpc.acados_build import acados_template
from wavehold.control.mpc.lstm_mpc import horizon_of
from wavehold.control.registry import DEFAULT_CONTROLLER, FIXED_MPC
from wavehold.control.settings import load_control
from wavehold.core.settings import changed
from wavehold.learning.identification import identify
from wavehold.learning.settings import load_training
from wavehold.learning.training import train
from wavehold.models.lstm import Lstm
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.vehicle.parameters import DEFAULT_VEHICLE, LAB_VEHICLE, load_vehicle
from wavehold.vehicle.thrust import ThrustMap

SCENARIO = Scenario(load_sea(), load_vehicle(LAB_VEHICLE), 200, 60)
ROUNDS = 3  # of ours and the baseline in turn, since a computer's speed drifts


def rti_solver(model, control, thrust):
    template = acados_template()
    import casadi as ca

    units, steps, scale = model.units, horizon_of(control.mpc, model.rate), model.scale[6:]
    x, move = ca.MX.sym("x", 12 + 2 * units), ca.MX.sym("u", 6)
    sample = ca.vertcat(x[:6], x[6:12] + move)
    weighted = ca.DM(model.gates) @ ca.vertcat(sample, x[12 : 12 + units]) + model.gate_bias
    i, f, g, o = ca.vertsplit(weighted, units)
    i, f, o = (0.5 + 0.5 * ca.tanh(0.5 * gate) for gate in (i, f, o))
    cell = f * x[12 + units :] + i * ca.tanh(g)
    hidden = o * ca.tanh(cell)
    motion = ca.DM(model.linear[:, -1]) @ sample + ca.DM(model.output) @ hidden

    ocp = template.AcadosOcp()
    ocp.model.name, ocp.model.x, ocp.model.u, ocp.dims.N = "lstm", x, move, steps
    ocp.model.disc_dyn_expr = ca.vertcat(motion, sample[6:], hidden, cell)
    cost, limits, options, size = ocp.cost, ocp.constraints, ocp.solver_options, x.shape[0]
    cost.cost_type = cost.cost_type_e = "LINEAR_LS"
    cost.Vx, cost.Vu = np.vstack([np.eye(6, size), np.zeros((6, size))]), np.eye(12, 6, -6)
    cost.W, cost.yref = np.diag([1.0] * 6 + [0.002] * 6), np.zeros(12)
    cost.Vx_e, cost.W_e, cost.yref_e = np.eye(6, size), np.eye(6), np.zeros(6)
    slew = control.limits.slew * model.period * thrust.axis_unit / scale
    limits.x0, limits.idxbu, limits.lbu, limits.ubu = np.zeros(size), np.arange(6), -slew, slew
    limits.D = thrust.share * scale / thrust.full_force
    limits.C, limits.ug = limits.D @ np.eye(6, size, 6), np.full(8, control.limits.thrust)
    limits.lg = -limits.ug
    options.tf, options.integrator_type = float(steps), "DISCRETE"
    options.nlp_solver_type, options.qp_solver = "SQP_RTI", "FULL_CONDENSING_HPIPM"
    return template.AcadosOcpSolver(ocp, verbose=False)


def rti_times(solver, model, run):
    thrust = ThrustMap(model.vehicle.thrusters)
    samples = np.hstack([run.estimate[:, 7:], thrust.wrench(run.command)])[50:]
    samples, lstm = (samples - model.mean) / model.scale, Lstm(model.gates, model.gate_bias)
    hidden = cell = np.zeros((model.units, 1))
    took = []
    for last, now in pairwise(samples[:500]):
        hidden, cell = lstm.remember(last[:, None], hidden, cell)
        state = np.concatenate([now[:6], last[6:], hidden[:, 0], cell[:, 0]])
        start = time.thread_time()
        solver.set(0, "lbx", state)
        solver.set(0, "ubx", state)
        assert solver.solve() == 0
        solver.get(0, "u")
        took.append(time.thread_time() - start)
    return took


def step_times(scenario, controller, paced=False, prepared=False):
    """After the first 4 s of a closed loop. A `paced` step follows a period's sleep."""
    step, took = controller.step, []

    def timed(state, reference):
        if not controller.due(state.t) or state.t < 4:
            return step(state, reference)
        if prepared:
            controller.prepare()
        if paced:
            time.sleep(controller.period)
        start = time.thread_time()
        command = step(state, reference)
        took.append(time.thread_time() - start)
        return command

    with patch.object(controller, "step", timed):
        run = simulate(scenario, controller)
    assert not run.notices, run.notices
    return took, run


def show(name, seconds):
    median, tail = 1000 * np.percentile(seconds, (50, 99))
    print(f"{name:48}{median:8.2f}{1000 * np.mean(seconds):8.2f}{tail:8.2f}", flush=True)


def against_acados():
    model, ours, theirs = make_controller(FIXED_MPC).model, [], []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        solver = rti_solver(model, load_control(), ThrustMap(model.vehicle.thrusters))
        for _ in range(ROUNDS):
            took, run = step_times(SCENARIO, make_controller(FIXED_MPC))
            ours += took
            theirs += rti_times(solver, model, run)
    print(f"{'ms a step':48}{'median':>8}{'mean':>8}{'99th':>8}")
    show("lstm-mpc-fixed, whole step", ours)
    show("acados SQP_RTI", theirs)
    median, mean = (of(theirs) / of(ours) for of in (np.median, np.mean))
    print(f"{median:.1f} times faster, and {mean:.1f} by the mean")


def default_controller():
    for vehicle in (DEFAULT_VEHICLE, "bluerov2"):
        scenario = Scenario(load_sea(), load_vehicle(vehicle), 200, 60)
        controller = make_controller(DEFAULT_CONTROLLER, vehicle=vehicle)
        show(f"lstm-mpc, {vehicle}", step_times(scenario, controller)[0])
    scenario = Scenario(load_sea(), load_vehicle(), 200, 44)
    show("lstm-mpc, once each 40 ms", step_times(scenario, make_controller(), True)[0])
    show("  less what `prepare` does", step_times(scenario, make_controller(), True, True)[0])


def trained(rate, units):
    """A trained linear path, beside a faint random LSTM that costs as much as a trained one.

    Training keeps an LSTM only where it helps, which a short one need not.
    """
    vehicle, rng = load_vehicle(LAB_VEHICLE), np.random.default_rng(0)
    log = identify(Scenario(load_sea(), vehicle, 1000, 300), rate).as_logged("simulated")
    model, _ = train([log], vehicle, changed(load_training(), max_rate=rate, updates=0))
    return replace(
        model,
        gates=rng.normal(0, 0.05, (4 * units, len(model.mean) + units)),
        gate_bias=np.zeros(4 * units),
        output=rng.normal(0, 1e-4, (model.motions, units)),
    )


def other_sizes():
    for rate, units in ((10, 64), (50, 256)):
        controller = make_controller(FIXED_MPC, model=trained(rate, units))
        show(f"lstm-mpc-fixed, {units} units at {rate} Hz", step_times(SCENARIO, controller)[0])


if __name__ == "__main__":
    against_acados()
    default_controller()
    other_sizes()
