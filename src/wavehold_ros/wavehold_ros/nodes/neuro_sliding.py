"""Depth and heading by neuro-sliding control, or by the half that `controller` names."""

from wavehold_ros.steering_node import SteeringNode


class NeuroSlidingNode(SteeringNode):
    name, controller = "neuro_sliding", "neuro-sliding"


main = NeuroSlidingNode.main

if __name__ == "__main__":
    main()
