# @package train.start
# As released: each surfel reaches its nearest points, and is turned at random.
size: 1
normals: random
