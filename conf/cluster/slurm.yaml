# A SLURM job array. Fill in your site's names here, or set them on the command line.
kind: slurm
partition: null
account: null
gpu_type: null  # as in --gres=gpu:TYPE:1. device=cpu asks for no GPU
constraint: null
qos: null
cpus: 4
memory_gb: 15
minutes: 120  # a job that runs out of time checkpoints and requeues itself
max_requeues: 50
max_running: 256
