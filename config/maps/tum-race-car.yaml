# Reads the simulated laps of TUMFTM/NeuralNetwork_for_VehicleDynamicsModeling.
rate: 125
frame: flu
columns: {ax: ax_mps2, ay: ay_mps2, r: dpsi_radps}
