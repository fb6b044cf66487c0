"""How kernels are compiled."""

import numba

kernel = numba.njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
