"""Layers that carry state from one time step to the next: LSTM, SVDF and GRU.

Each is one kernel. Built from dense and elementwise kernels, it would need a call for every gate of
every time step, and arena memory for all that passes between them.
"""
