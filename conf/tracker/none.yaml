# Nothing leaves the machine.
kind: none
