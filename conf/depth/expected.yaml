# The mean depth of a ray's hits, by their blend weights.
kind: expected
