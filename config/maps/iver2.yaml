# Reads the mission log of an Iver2 AUV.
angle_unit: deg
columns:
  t: Time
  lat: Latitude
  lon: Longitude
  depth: DFS Depth (m)
  roll: Roll Angle
  pitch: Pitch Angle
  yaw: C True Heading
