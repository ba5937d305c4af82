# A short-crested wind sea near the shore, with a current along the coast.
height: 0.6
period: 5
gamma: 2
spread: 25
current: [0, 0.12]
water_depth: 6
density: 1025
vehicle_depth: 2.5
