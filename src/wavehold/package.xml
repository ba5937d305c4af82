<?xml version="1.0"?>
<package format="3">
  <name>wavehold</name>
  <version>0.5.0</version>
  <description>The wavehold library and command. Its Python dependencies are in pyproject.toml at the root.</description>
  <maintainer email="maintainers@users.noreply.wavehold.example">wavehold maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-scipy</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
