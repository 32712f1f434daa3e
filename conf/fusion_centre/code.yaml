# @package mesh
# Fusion uses the camera's principal point, as released.
principal_point: exact
