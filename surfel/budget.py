"""Sizes a GPU's buffers ahead of each render, so that the host need not wait to hear what it needs."""

import torch

HEADROOM = 1.25
SHRINK = 0.98  # at each check: slowly, since the steps between two checks may not include the costliest view


class Budget:
    """As in csrc/kernels.h. The CPU kernels size their buffers exactly and ignore it.

    A render that needs more than its capacity gives no valid frame, and notes `step` in `status` on the device. From
    then on Adam stands still, until the host settles the budget and goes back.
    """

    def __init__(self, device: torch.device) -> None:
        self.capacities = [0, 0]  # (tile, surfel) pairs, and the hits that dist=l1 lists
        self.step = 1
        self.status = torch.zeros(1 + len(self.capacities), dtype=torch.int64, device=device)
        self.status_address = self.status.data_ptr()
        self.can_overflow = True  # until the kernels show that they ignore it
        self._needs = [0, 0]  # the greatest since the last refit

    def settle(self) -> int | None:
        """Waits for the device, and raises the capacities to the needs seen. Returns the first step that overflowed."""
        overflow_step, *needs = self.status.tolist()
        self.status.zero_()
        self._needs = list(map(max, self._needs, needs))
        self.capacities = [max(int(HEADROOM * need), now) for need, now in zip(needs, self.capacities, strict=True)]
        return overflow_step or None

    def refit(self, growth: float) -> None:
        """Sizes the buffers for the next steps, in which the model is `growth` times as large."""
        self.capacities = [
            int(max(growth, 1) * max(HEADROOM * need, SHRINK * now))
            for need, now in zip(self._needs, self.capacities, strict=True)
        ]
        self.can_overflow, self._needs = any(self.capacities) or self.status.is_cuda, [0, 0]
