"""The estimator: checks readings, starts the filter, and says what its estimate is good for."""

import math
from collections.abc import Iterable
from typing import Any, cast

import numpy as np

from wavehold.core.events import Code, Event
from wavehold.core.frames import from_euler, scale, to_world
from wavehold.core.readings import Dvl, Heading, Imu, Pressure, Reading
from wavehold.core.state import Array, State
from wavehold.estimation import history, kernels, layout, north, water
from wavehold.estimation.consistency import VelocityCheck
from wavehold.estimation.health import ImuCheck, SteadyDepth
from wavehold.estimation.mean_thrust import MeanThrust
from wavehold.estimation.mounting import Mounting
from wavehold.estimation.observation import AXES, Observation, Quantity
from wavehold.estimation.probe import Probe
from wavehold.estimation.sensors import SENSORS, Sensor
from wavehold.estimation.trust import DepthSource, MotionSource, Source
from wavehold.util import first_start
from wavehold.vehicle.parameters import Vehicle

HISTORY_SECONDS, MAX_OTHER_RATE = 7.0, 100
# A fault takes time to show, so a dropped sensor's readings are withdrawn, from at most so
# many seconds.
WITHDRAWN = 8.0
# A fault that shows so soon after the start, in seconds, was there all along.
UNPROVEN_TIME = 4.0
# How far such a fault may have misled the estimate, in metres and m/s.
MISLED_DEPTH, MISLED_SPEED = 1.0, 0.2
FREEZE_MARGIN = 0.2  # seconds, for the age of a frozen reading
# So many readings in a row show a sensor that brings its own frame. Fewer may be strays.
FRAME_READINGS = 5
# After so many seconds without thrust, nothing is being held.
IDLE_TIME = 5.0
# A lasting change of thrust by so many m/s² must move the vehicle, whatever its thrusters' gain.
SURE_PUSH = 0.035
# An IMU stamp this far from the last one means a clock jump or an outage: start again.
MAX_IMU_GAP = 1.0
# A reading that is further ahead of the IMU, in seconds, waits for it.
MAX_LEAD = 0.05
# Seconds on the IMU alone, after which each of these counts as unmeasured.
MAX_SILENCE = {"horizontal": 2.0, "heading": 2.0, "depth": 3.0}
# A DVL has so many seconds from the start to show itself, before the water's model stands in.
DVL_WAIT = 1.0
_ZERO, _NO_OBSERVATIONS = (0.0, 0.0, 0.0), layout.pack([])


def _source(index: int, model: Sensor, vehicle: Vehicle) -> Source:
    if model.checked:
        return MotionSource(index, model, vehicle)
    return DepthSource(index, model) if model.reading is Pressure else Source(index, model)


class Estimator:
    """Gives the state of the centre of gravity. North and east count from where it starts."""

    def __init__(self, vehicle: Vehicle, density: float) -> None:
        self._vehicle, self._density = vehicle, density
        imu, options = vehicle.imu, vehicle.estimation
        noise, _, wander = imu.spreads()
        process_noise = [*_ZERO, *np.roll(noise, 3) ** 2 / imu.rate, *wander**2]
        body, wave_frequency = vehicle.body, math.tau / options.wave_period
        hull = body.total_inertia()[:2], body.linear_damping[:2], body.quadratic_damping[:2]
        tuning = 1 / imu.rate, wave_frequency, options.gate, options.patience
        self._tuning = np.array([(process_noise, (*hull, options.drift), *tuning)], layout.TUNING)
        rate = imu.rate + vehicle.pressure.rate + vehicle.compass.rate + vehicle.dvl.rate
        slots = math.ceil(HISTORY_SECONDS * (rate + MAX_OTHER_RATE))
        self._entries, self._states = np.zeros(slots, layout.ENTRY), np.zeros(slots, layout.STATE)
        self._last_used, self._outliers = (
            self._states["last_used"],
            self._states["outliers_in_a_row"],
        )
        self._sure_push = SURE_PUSH * float(body.total_inertia()[0])
        self._to_centre = scale(imu.position, -1.0)
        self._thrust = MeanThrust(vehicle.thrusters)
        self._water_model = {
            aided: layout.pack(
                [Observation(kind, 0.0, water.NOISE**2, axis, self._to_centre) for axis in AXES[:2]]
            )
            for aided, kind in ((True, Quantity.WATER_MODEL), (False, Quantity.UNAIDED))
        }
        self.reset()
        first_start.load(*kernels.LOADERS)

    def reset(self) -> None:
        models = (kind(self._vehicle, self._density) for kind in SENSORS.values())
        self._inputs = {
            model.reading: _source(i, model, self._vehicle) for i, model in enumerate(models)
        }
        self._checked = [each for each in self._inputs.values() if isinstance(each, MotionSource)]
        self._dvl = cast(MotionSource, self._inputs[Dvl])
        self._pressure = cast(DepthSource, self._inputs[Pressure])
        self._measuring = {
            part: [each.index for each in self._inputs.values() if part in each.model.measures]
            for part in MAX_SILENCE
        }
        self._imu_check, self._steady_depth, self._probe = ImuCheck(), SteadyDepth(), Probe()
        self._driven, self._compass_turned = -math.inf, False
        self._imu: Imu | None = None
        self._state: State | None = None  # the last one filtered
        self._frame: Source | None = None  # the sensor that defines it, if any
        self._first: dict[Source, list[Observation]] = {}
        self._early: list[tuple[Source, float, list[Observation]]] = []
        self._newest, self._unfiltered = -1, 0  # slots of the history
        self._started = math.inf
        self._measured = dict.fromkeys(MAX_SILENCE, True)

    def applied(self, command: Array) -> None:
        """Tell it the axis commands in force, from which it learns to do without a DVL."""
        self._thrust.applied(command)
        if self._imu and any(np.asarray(command).tolist()):
            self._driven = self._imu.t

    def step(self, readings: Iterable[Reading]) -> State | None:
        """Take readings in order of arrival. Gives None while it has no estimate to trust."""
        for reading in readings:
            if isinstance(reading, Imu):
                self._take_imu(reading)
            elif source := self._inputs.get(type(reading)):
                self._take(source, reading)
        if self._newest < 0 or self._imu is None:
            return None
        thrust = self._thrust.step(self._imu.t)
        if thrust and self._imu.t - self._started > DVL_WAIT:
            seen = self._water_model[self._measured["horizontal"]]
            self._insert(self._imu.t, len(self._inputs), _ZERO, thrust, seen)
        state = self._filter()
        for each in self._checked:
            if each.check.due(state.t):
                state = self._judge(each, state)
        if surge := self._probe.surge(state.t):
            state.velocity[0] += surge
        return None if self.lost else state

    def _take_imu(self, imu: Imu) -> None:
        if not self._imu_check.accepts_sample(imu):
            return
        if self._imu and abs(imu.t - self._imu.t) > MAX_IMU_GAP:
            self.reset()
        if self._newest < 0:
            self._imu = imu
            self._start()
        else:
            self._imu = max(self._imu or imu, imu)
            self._insert(imu.t, 0, imu.rate, imu.specific_force, _NO_OBSERVATIONS)
            while self._early and self._early[0][1] <= imu.t:
                self._offer(*self._early.pop(0))

    def _take(self, source: Source, reading: Reading) -> None:
        model, t = source.model, reading.t
        observations, source.heard = model.observe(reading), self._imu.t if self._imu else t
        total = t + sum(each.value + each.variance for each in observations)
        if not (observations and math.isfinite(total)):
            return
        source.usable = source.heard
        was_frozen = source.frozen
        source.frozen = not (source.freeze.accepts(reading) or model.coarse)
        if source.frozen:
            if not was_frozen and self._newest > 0:
                self._withdraw(source, source.heard - model.frozen_after - FREEZE_MARGIN)
            return
        if source.stamps and self._imu:
            was_foreign = source.stamps.foreign
            t = source.stamps.ours(t, self._imu.t - model.clock_offset)
            if source.stamps.foreign != was_foreign:
                self._early = [each for each in self._early if each[0] is not source]
        t += model.clock_offset
        if self._imu and abs(t - self._imu.t) > MAX_IMU_GAP:
            return
        if model.defines_frame and self._frame is None:
            steady = abs(t - source.last_time) <= MAX_SILENCE["horizontal"]
            source.in_a_row, source.last_time = source.in_a_row + 1 if steady else 1, t
            if source.in_a_row < FRAME_READINGS:
                return
            self._frame, self._newest = source, -1
        if self._newest < 0:
            self._first[source] = observations
            self._start()
        elif self._imu and t > self._imu.t + MAX_LEAD:
            self._early = [*self._early[-MAX_OTHER_RATE:], (source, t, observations)]
        else:
            self._offer(source, t, observations)

    def _offer(self, source: Source, t: float, seen: list[Observation]) -> None:
        """Pass a reading on to the filter, unless its sensor is dropped."""
        idle = t - self._driven
        if isinstance(source, MotionSource):
            source.take(t, seen)
            t, seen = source.check.retime(t, seen)
        elif source.model.reading is Heading:
            source.overrules = idle > IDLE_TIME
            self._compass_turned = self._has_compass_turned()
        else:
            source.overrules = True  # nothing else could tell who is wrong
        if isinstance(source, DepthSource) and (state := self._state):
            depth = seen[0].value - to_world(state.attitude.tolist(), seen[0].arm)[2]
            source.take(t, depth, float(state.position[2]), idle)
        if source.dropped:
            source.withheld += 1
        else:
            self._insert(t, source.index, _ZERO, _ZERO, layout.pack(seen), source.overrules)

    def _has_compass_turned(self) -> bool:
        x = self._states[(self._unfiltered - 1) % len(self._states)]
        ours = x["external_heading_time"] == -math.inf
        return bool(ours and north.has_turned(x["compass"], x["magnetometer"]))

    def _judge(self, source: MotionSource, state: State) -> State:
        """Check its new readings. Gives the state without whatever that shows to be wrong."""
        now, check, pressure, idle = state.t, source.check, self._pressure, state.t - self._driven
        fresh = not (pressure.fault or now - pressure.usable > MAX_IMU_GAP)
        depth = float(pressure.depth) if fresh else math.nan
        pushed = min(self._thrust.change / self._sure_push, 1.0)
        while check.due(now):
            check.weigh(self._entries, self._states, self._newest, depth, pushed)
        slot, frame = self._newest % len(self._states), self._frame
        outranked = frame not in (None, source) and self._is_fresh(frame)
        locked_out = self._outliers[slot, source.index] >= self._vehicle.estimation.patience
        was_dropped = source.dropped
        source.judge(now, self._last_used[slot, source.index], locked_out and not outranked, idle)
        if source.dropped and not was_dropped:
            return self._withdraw(source, source.sound_until)
        if source.dropped:
            return state
        if check.leaves_pressure and fresh:
            pressure.leave(now)
            return self._withdraw(pressure, -math.inf)
        if idle < IDLE_TIME and not outranked:
            lasting = self._thrust.change > self._sure_push + 2 * self._thrust.swing
            self._probe.ask(now, check.doubt, check.spread, lasting)
        return state

    def _is_fresh(self, source: Source | None) -> bool:
        return source is not None and self.silence(source.model.name) <= MAX_SILENCE["horizontal"]

    def _withdraw(self, source: Source, since: float) -> State:
        """Have the filter run again as if that sensor had fallen silent at that time."""
        all_along = since - self._started < UNPROVEN_TIME
        since = max(-math.inf if all_along else since, self._x["t"] - WITHDRAWN)
        size, first = len(self._entries), self._newest + 1
        oldest = max(self._newest - size + 2, 1)
        while first > oldest and self._entries[(first - 1) % size]["t"] > since:
            first -= 1
        slots = np.arange(first, self._newest + 1) % size
        kept = self._entries[slots]
        kept = kept[(kept["count"] == 0) | (kept["sensor"] != source.index)]
        if not np.isin(kept["sensor"][kept["count"] > 0], self._measuring["horizontal"]).any():
            silent = kept["t"] > since + MAX_SILENCE["horizontal"] * (since > self._started)
            kinds = kept["observations"]["quantity"]
            kinds[silent[:, None] & (kinds == Quantity.WATER_MODEL)] = Quantity.UNAIDED
        if first == 1:
            self._states[0]["last_used"][source.index] = -math.inf
        elif all_along and source is self._dvl:
            self._doubt(self._states[(first - 1) % size])
        self._entries[slots[: len(kept)]] = kept
        self._newest, self._unfiltered = first + len(kept) - 1, first
        return self._filter()

    def _doubt(self, x: Any) -> None:
        """A state that a wrong DVL has had a part in, and whose readings are past withdrawing."""
        spreads = [0.0, 0.0, MISLED_DEPTH, *[MISLED_SPEED] * 3, *[0.0] * 6]
        spreads += self._vehicle.imu.spreads()[1, 3:].tolist()
        x["covariance"][: layout.HEAD, : layout.HEAD] += np.diag(np.square(spreads))
        x["head"]["variance"] = min(x["head"]["variance"], self._vehicle.estimation.wave_head**2)

    @property
    def dropped(self) -> tuple[Event, ...]:
        """Why each sensor that still sends readings is left out."""
        excused = self._pressure if self._steady_depth.holds else None
        faults = [each.fault for each in self._inputs.values() if each is not excused]
        compass = Event(Code.COMPASS_TURNED) if self._compass_turned else None
        return tuple(filter(None, (*faults, compass)))

    @property
    def dvl_mounting(self) -> Mounting:
        """What the motion has shown of it so far. A DVL whose mounting is wrong is dropped."""
        return self._dvl.mounting

    def _insert(
        self, t: float, sensor: int, rate: Any, force: Any, seen: Any, overrules: bool = False
    ) -> None:
        slot = history.insert(self._entries, self._newest, t, sensor, rate, force, seen, overrules)
        if slot >= 0:
            self._newest, self._unfiltered = self._newest + 1, min(self._unfiltered, slot)
        if self._newest - self._unfiltered > len(self._entries) // 2:
            self._filter()  # before the ring overwrites the state that it would start from

    def _filter(self) -> State:
        t, position, attitude, velocity, variance = history.run_filter(
            self._tuning,
            self._entries,
            self._states,
            self._unfiltered,
            self._newest,
            self._to_centre,
        )
        self._unfiltered = self._newest + 1
        last_used = self._last_used[self._newest % len(self._states)].tolist()
        self._measured = measured = {
            part: t - max([last_used[index] for index in sensors]) <= MAX_SILENCE[part]
            for part, sensors in self._measuring.items()
        }
        pressure = self._pressure
        if pressure.frozen and t - pressure.usable < MAX_IMU_GAP:
            x = self._x
            self._steady_depth.step(position[2], x["covariance"][2, 2], x["head"]["moments"][1])
        else:
            self._steady_depth.reset()
        measured["depth"] |= self._steady_depth.holds
        aided, headed = measured["horizontal"], measured["heading"]
        self._state = State(t, position, attitude, velocity, aided, headed, variance=variance)
        return self._state

    @property
    def lost(self) -> bool:
        """Whether the depth has gone unmeasured for too long to steer by."""
        return not self._measured["depth"]

    @property
    def _x(self) -> Any:
        return self._states[self._newest % len(self._states)]

    @property
    def covariance(self) -> Array:
        """Of the errors in position, velocity and attitude, all in the world frame."""
        return np.array(self._x["covariance"][: layout.GYRO_BIAS, : layout.GYRO_BIAS])

    @property
    def wave_period(self) -> float:
        """As found in the pressure. It is near the sea's mean period, a little below its peak."""
        return math.tau / float(self._x["head"]["frequency"])

    def rejected(self, sensor: str) -> int:
        """How many of that sensor's readings the gate and the checks have turned away."""
        source = self._inputs[SENSORS[sensor].reading]
        return int(self._x["rejected"][source.index]) + source.withheld

    def silence(self, sensor: str) -> float:
        """Seconds since one of that sensor's readings was last used."""
        return float(self._x["t"] - self._x["last_used"][list(SENSORS).index(sensor)])

    def _start(self) -> None:
        """Start once there is an IMU sample, a pressure, and a heading if one is expected."""
        first = {each.quantity: each for seen in self._first.values() for each in seen}
        heading = first.get(Quantity.HEADING) or first.get(Quantity.COMPASS)
        has_heading = heading or not self._vehicle.compass.use
        if not (self._imu and Quantity.PRESSURE_DEPTH in first and has_heading):
            return
        imu, depth, frame = self._imu, first[Quantity.PRESSURE_DEPTH], self._frame
        external = self._first.get(frame, []) if frame else []
        forward, right, down = scale(imu.specific_force, -1.0)
        roll, pitch = math.atan2(right, down), math.atan2(-forward, math.hypot(right, down))
        attitude = from_euler(roll, pitch, heading.value if heading else 0.0)

        self._newest, self._unfiltered, self._started = 0, 1, imu.t
        self._states[0] = self._entries[0] = 0
        x, head = self._x, self._vehicle.estimation.wave_head
        x["t"] = x["began"] = self._entries[0]["t"] = imu.t
        x["attitude"], x["rate"], x["noise_scale"] = attitude, imu.rate, 1.0
        x["recent_samples"] = (*imu.rate, *imu.specific_force)
        x["last_used"] = x["external_depth_time"] = x["external_heading_time"] = -math.inf
        if Quantity.HEADING in first:
            x["external_heading_time"] = imu.t
        x["head"]["variance"] = head**2
        x["head"]["frequency"] = x["head"]["tuned_to"] = self._tuning["wave_frequency"][0]
        x["last_used"][[each.index for each in self._first]] = imu.t
        x["position"][:2] = to_world(attitude, self._vehicle.imu.position)[:2]
        x["position"][2] = depth.value - to_world(attitude, depth.arm)[2]
        for seen in (each for each in external if each.quantity == Quantity.POSITION):
            offset = seen.value - np.dot(seen.axis, x["position"] + to_world(attitude, seen.arm))
            x["position"][:2] += offset * np.array(seen.axis[:2])
            x["origin_depth"] -= offset * seen.axis[2]
        self._first, self._state = {}, None
        for each in self._checked:
            each.check = VelocityCheck(self._vehicle)  # its north has gone

        # Waves shake the accelerometer, so the first tilt is a rough one.
        across, bias = 0.05 if frame else 0.0, self._vehicle.imu.spreads()[1]
        deviations = [across, across, head + 0.01, 0.5, 0.5, 0.5, 0.1, 0.1, 0.05, *bias]
        deviations += [head] * (layout.WATER - layout.HEAD) + [0.0] * water.STATES
        x["covariance"] = np.diag(np.square(deviations))
        cov = x["covariance"]
        water.start(x["water"], cov[layout.WATER :, layout.WATER :], imu.t)
        cov[2, layout.HEAD_VALUE] = cov[layout.HEAD_VALUE, 2] = -(head**2)
