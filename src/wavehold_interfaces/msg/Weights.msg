# What online learning has made of a model. The tensors are those of its file, flattened.

std_msgs/Header header
# Of the model file. A controller that has another model ignores the message.
string model_sha256
# False once an update has been rolled back: these are then the trained weights.
bool adapted
float32[] linear
float32[] bias
float32[] output
