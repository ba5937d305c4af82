"""Depth and heading by ANFIS, or by the fuzzy controller that `controller` names."""

from wavehold_ros.steering_node import SteeringNode


class AnfisNode(SteeringNode):
    name, controller = "anfis", "anfis"


main = AnfisNode.main

if __name__ == "__main__":
    main()
