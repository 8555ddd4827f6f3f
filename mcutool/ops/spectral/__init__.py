"""Fourier transforms and filter banks, in float.

Features are usually quantised next, where a last bit can move a whole step. So, unlike other float
kernels, these are simulated in float32 and in the order of their C, and agree with it in every bit.
"""
