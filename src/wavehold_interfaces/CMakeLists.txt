cmake_minimum_required(VERSION 3.12)
project(wavehold_interfaces)

find_package(ament_cmake REQUIRED)
find_package(std_msgs REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Autopilot.msg
  msg/AxisCommand.msg
  msg/Status.msg
  msg/Weights.msg
  srv/Predict.srv
  srv/SetMode.srv
  DEPENDENCIES geometry_msgs std_msgs
)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
