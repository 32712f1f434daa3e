# The release's form, at four times its weight.
weight: 0.2
