# No normal loss, as in the paper's table 5.
form: none
weight: 0
