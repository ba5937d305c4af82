"""One step of the learned model in numpy, in z-scored units. Columns are independent cases."""

from wavehold.core.state import Array
from wavehold.models.lstm import Lstm
from wavehold.models.motion import Model


class Network(Lstm):
    def __init__(self, model: Model) -> None:
        super().__init__(model.gates, model.gate_bias)
        self.linear = model.linear.reshape(model.motions, -1)
        self.output, self.has_lstm = model.output, bool(model.output.any())
        self.bias = (model.bias + model.output_bias)[:, None]

    def predict(self, window: Array, hidden: Array) -> Array:
        """`window` is (samples, features, cases), and `hidden` has seen its last sample."""
        motion: Array = self.linear.dot(window.reshape(-1, window.shape[-1]))
        motion += self.output.dot(hidden)
        motion += self.bias
        return motion
