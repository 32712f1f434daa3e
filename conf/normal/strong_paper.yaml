# The paper's form, at four times its weight. The release's also rewards opacity, which spreads sheets over plain areas.
form: paper
weight: 0.2
