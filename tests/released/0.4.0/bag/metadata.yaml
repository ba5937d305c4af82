rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 990000000
  files:
  - duration:
      nanoseconds: 990000000
    message_count: 199
    path: bag.mcap
    starting_time:
      nanoseconds_since_epoch: 10000000
  message_count: 199
  relative_file_paths:
  - bag.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 10000000
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 100
    topic_metadata:
      name: /imu/data
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Imu
      type_description_hash: 
        RIHS01_7d9a00ff131080897a5ec7e26e315954b8eae3353c3f995c55faf71574000b5b
  - message_count: 1
    topic_metadata:
      name: /wavehold/settings
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/String
      type_description_hash: 
        RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18
  - message_count: 3
    topic_metadata:
      name: /status
      offered_qos_profiles: ''
      serialization_format: cdr
      type: wavehold_interfaces/msg/Status
      type_description_hash: 
        RIHS01_0b04f0274714c60b0acbd7232cb35bd4a088692da700f629dcd13d7e41e5310b
  - message_count: 25
    topic_metadata:
      name: /ground_truth
      offered_qos_profiles: ''
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: 
        RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
  - message_count: 20
    topic_metadata:
      name: /pressure
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/FluidPressure
      type_description_hash: 
        RIHS01_22dfb2b145a0bd5a31a1ac3882a1b32148b51d9b2f3bab250290d66f3595bc32
  - message_count: 23
    topic_metadata:
      name: /odometry
      offered_qos_profiles: ''
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: 
        RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
  - message_count: 7
    topic_metadata:
      name: /dvl/twist
      offered_qos_profiles: ''
      serialization_format: cdr
      type: geometry_msgs/msg/TwistWithCovarianceStamped
      type_description_hash: 
        RIHS01_77b67434531e6529b7a0091357b186b6ebdb17fd9ffd3e0c7ce9d3fb11a44563
  - message_count: 20
    topic_metadata:
      name: /command
      offered_qos_profiles: ''
      serialization_format: cdr
      type: wavehold_interfaces/msg/AxisCommand
      type_description_hash: 
        RIHS01_23644cc46b25335d5b1a1b842eaa7c668294a78f40b64b3a58fd780b34f96a96
  version: 8
