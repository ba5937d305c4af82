<?xml version="1.0"?>
<package format="3">
  <name>wavehold_ros</name>
  <version>0.5.0</version>
  <description>The wavehold nodes and launch files.</description>
  <maintainer email="maintainers@users.noreply.wavehold.example">wavehold maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>python3-psutil</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <!-- The first Jazzy release with rclpy.experimental.EventsExecutor. -->
  <exec_depend version_gte="7.1.4">rclpy</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>trajectory_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>wavehold</exec_depend>
  <exec_depend>wavehold_interfaces</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
