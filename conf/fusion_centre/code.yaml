# Fusion uses the camera's principal point, as released.
{}
