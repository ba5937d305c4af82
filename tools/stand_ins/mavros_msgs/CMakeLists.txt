cmake_minimum_required(VERSION 3.12)
project(mavros_msgs)

find_package(ament_cmake REQUIRED)
find_package(std_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
rosidl_generate_interfaces(${PROJECT_NAME} msg/Mavlink.msg DEPENDENCIES std_msgs)
ament_package()
