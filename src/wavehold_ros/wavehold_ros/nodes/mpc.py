"""Model predictive control, with its own copy of the model."""

from wavehold_ros.controller_node import ControllerNode


class MpcNode(ControllerNode):
    name, controller = "mpc", "lstm-mpc"


main = MpcNode.main

if __name__ == "__main__":
    main()
