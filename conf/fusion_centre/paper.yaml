# @package mesh
# Fusion's principal point is half a pixel off, as in the first release.
principal_point: shifted
