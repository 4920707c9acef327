"""The CPU backend for small dense networks: BLAS products, with numba kernels between them.

At these sizes torch spends more time on dispatch and autograd bookkeeping than on arithmetic.
The backend computes on NumPy views of the torch parameters, so modules still own their state.
Losses reach it through `learning.functional`, which runs the same source on either backend.
"""
