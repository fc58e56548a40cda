// Casts of floats with the results and status flags of x86-64. WebAssembly's own turn NaN into a quiet 0.
#pragma once
#include <math.h>

#include "numpy/npy_math.h"

#define cast_float(type, value)                 \
    ((type)_Generic((type)0,                    \
        float: narrow_float(value),             \
        double: (value),                        \
        long double: (value),                   \
        default: truncate_float(value, sizeof(type), (type)-1 > 0)))

static inline float narrow_float(double value) {
    if (isinf((float)value) && !isinf(value)) npy_set_floatstatus_overflow();
    return (float)value;
}

// The processor converts to a signed integer of 32 or 64 bits, and gives the smallest one for what does not fit.
static inline npy_uint64 truncate_float(double value, int bytes, int is_unsigned) {
    int is_wide = bytes + is_unsigned > 4;
    if (is_wide ? value >= -0x1p63 && value < 0x1p63 : value > -0x1p31 - 1 && value < 0x1p31) return (npy_int64)value;
    if (bytes == 8 && is_unsigned && value > 0 && value < 0x1p64) return (npy_uint64)value;
    npy_set_floatstatus_invalid();
    if (bytes == 8 && is_unsigned && value > 0) return 0;
    return is_wide ? NPY_MIN_INT64 : NPY_MIN_INT32;
}
