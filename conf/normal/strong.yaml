# The release's form, at four times its weight.
form: code
weight: 0.2
