"""A user's own controller. No other node of a running graph steps its code."""

from wavehold.control.registry import EXTERNAL_NODE
from wavehold.core.errors import WaveholdError
from wavehold_ros.controller_node import ControllerNode


class ExternalNode(ControllerNode):
    name = EXTERNAL_NODE

    def _choose(self) -> str:
        if self.arguments.spec.node != self.name:
            raise WaveholdError("give controller:=FILE.py:CLASS, or an entry point's name")
        return self.arguments.controller


if __name__ == "__main__":
    ExternalNode.main()
