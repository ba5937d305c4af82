"""The settings of the MPC that tunes itself."""

from wavehold.core.settings import NonNegative, Number, PerAxis, Positive, Settings, setting


class SelfTuning(Settings):
    delay_margin: NonNegative = setting(
        "Error in the delay that it bears, on top of what its fit leaves open.", "s", le=0.1
    )
    gain_margin: NonNegative = setting("The same for each axis' gain, as a share of it.", le=0.8)
    effort: Positive = setting("Cost of thrust. More is gentler, and less still.", le=1000)
    tracking: Number = setting(
        "Factor on the gains in `hold`, while the reference moves with a preview.", ge=1, le=10
    )
    priority: PerAxis = setting("Which axes the thrust serves first when it runs out.")
    shake: PerAxis = setting("RMS of the random push with which it starts.", "m/s², rad/s²")
    shake_time: NonNegative = setting("How long that lasts, without an earlier fit.", "s", le=10)
    dither: PerAxis = setting("RMS of the push that keeps its fit up to date.", "m/s², rad/s²")
    lstm_share: NonNegative = setting("How much of the LSTM's correction it uses.", le=1)
