# The paper's far plane. It divides the ndc_sq loss by 1.0036 and does nothing else, so this axis shows the noise.
far: 1000
