# Reads an acceleration file of jair-jr/driverBehaviorDataset. Its axes are the Earth's and it
# records no heading, so x stands for forward and y for left.
time_unit: ns
frame: flu
columns: {t: uptimeNanos, ax: x, ay: y, az: z}
