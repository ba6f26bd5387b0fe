"""RMS norm, several ways. Each library is imported only when a case needs it."""

import numpy as np
lazy import jax
lazy import torch

EPSILON = 1e-6


def plain(x, weight):
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + EPSILON) * weight


def in_torch(x, weight):
    return x * (x.square().mean(-1, keepdim=True) + EPSILON).rsqrt() * weight


def compiled(x, weight):
    return torch.compile(in_torch)


def module(x, weight):
    layer = torch.nn.RMSNorm(weight.shape, EPSILON)
    layer.weight = torch.nn.Parameter(weight)
    return layer


def jitted(x, weight):
    @jax.jit
    def norm(x, weight):
        return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + EPSILON) * weight

    return norm
