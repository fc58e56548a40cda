// Floating-point status flags in a variable, since WebAssembly has none.
// numpy raises them itself for a failed LAPACK call and for integer division by zero and overflow.
#pragma once
#include_next <fenv.h>

#define FE_INVALID 1
#define FE_DIVBYZERO 4
#define FE_OVERFLOW 8
#define FE_UNDERFLOW 16

__attribute__((weak)) int npy_status_flags;

#define feclearexcept(flags) (npy_status_flags &= ~(flags))
#define feraiseexcept(flags) (npy_status_flags |= (flags))
#define fetestexcept(flags) (npy_status_flags & (flags))
