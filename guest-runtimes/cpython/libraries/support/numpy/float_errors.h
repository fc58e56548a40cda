// Tells from an operation's operands and result which status flag a processor would have set.
// Not seen: underflow, matrix products, and arrays of complex numbers or long doubles.
#pragma once
#include <float.h>
#include <math.h>
#include <string.h>

#include "array_method.h"
#include "numpy/npy_math.h"
#include "numpy/ufuncobject.h"

#define float_error(a, b, result, at_pole)                                 \
    (isfinite(result)       ? 0                                            \
     : isnan(result)        ? (isnan(a) || isnan(b) ? 0 : NPY_FPE_INVALID) \
     : isinf(a) || isinf(b) ? 0                                            \
     : (at_pole)            ? NPY_FPE_DIVIDEBYZERO                         \
                            : NPY_FPE_OVERFLOW)

// One operand of a loop over floats or doubles.
typedef struct {
    const char *start;
    npy_intp stride;
    int type;
} float_column;

static inline double float_at(float_column column, npy_intp index) {
    const char *item = column.start + index * column.stride;
    return column.type == NPY_DOUBLE ? *(const double *)item : *(const float *)item;
}

static inline void raise_float_error(int error) {
    if (error == NPY_FPE_INVALID) npy_set_floatstatus_invalid();
    if (error == NPY_FPE_DIVIDEBYZERO) npy_set_floatstatus_divbyzero();
    if (error == NPY_FPE_OVERFLOW) npy_set_floatstatus_overflow();
}

static inline void flag_results(const char *name, float_column left, float_column right, float_column results,
                                npy_intp count) {
    // The commonest case, in a form that the compiler vectorises.
    if (results.type == NPY_DOUBLE && results.stride == sizeof(double)) {
        npy_int64 unusual = 0;
        for (npy_intp i = 0; i < count; i++) unusual |= fabs(((const double *)results.start)[i]) <= DBL_MAX ? 0 : -1;
        if (!unusual) return;
    }
    for (npy_intp i = 0; i < count; i++) {
        double result = float_at(results, i);
        if (isfinite(result)) continue;
        double a = float_at(left, i), b = float_at(right, i);
        raise_float_error(float_error(a, b, result, a == 0 || b == 0 || !strncmp(name, "log", 3) || !strcmp(name, "arctanh")));
    }
}

static inline void flag_reduction(double initial, float_column items, double result, npy_intp count) {
    if (isfinite(result)) return;
    double worst = 1;
    for (npy_intp i = 0; i < count && !isnan(worst); i++) {
        if (!isfinite(float_at(items, i))) worst = float_at(items, i);
    }
    raise_float_error(float_error(initial, worst, result, 0));
}

static inline int is_elementwise_on_floats(PyArrayMethod_Context *context) {
    int out = context->method->nin, type = context->descriptors[0]->type_num;
    return (type == NPY_DOUBLE || type == NPY_FLOAT) && out <= 2 && context->method->nout == 1 &&
           context->descriptors[out - 1]->type_num == type && context->descriptors[out]->type_num == type &&
           context->caller != NULL && !((PyUFuncObject *)context->caller)->core_enabled;
}

// Runs a ufunc's inner loop and raises its flags.
static inline void run_with_flags(PyArrayMethod_Context *context, PyUFuncGenericFunction loop, char **data,
                                  const npy_intp *dimensions, const npy_intp *strides, void *extra) {
    if (!is_elementwise_on_floats(context)) {
        loop(data, dimensions, strides, extra);
        return;
    }
    const char *name = ((PyUFuncObject *)context->caller)->name;
    int out = context->method->nin, type = context->descriptors[0]->type_num;
    npy_intp count = dimensions[0];
    float_column columns[3];
    for (int k = 0; k <= out; k++) columns[k] = (float_column){data[k], strides[k], type};

    if (data[out] != data[0] && data[out] != data[out - 1]) {
        loop(data, dimensions, strides, extra);
        flag_results(name, columns[0], columns[out - 1], columns[out], count);
    } else if (strides[out] == 0 && count > 1) {
        double initial = float_at(columns[0], 0);
        loop(data, dimensions, strides, extra);
        flag_reduction(initial, columns[out - 1], float_at(columns[out], 0), count);
    } else {
        // The result overwrites an operand, which is therefore saved, a piece at a time.
        enum { PIECE = 512 };
        double saved[PIECE];
        for (npy_intp done = 0; done < count; done += PIECE) {
            npy_intp length = count - done < PIECE ? count - done : PIECE;
            char *piece[3];
            for (int k = 0; k <= out; k++) columns[k].start = piece[k] = data[k] + done * strides[k];
            if (type == NPY_DOUBLE && strides[out] == sizeof(double)) {
                memcpy(saved, piece[out], length * sizeof(double));
            } else {
                for (npy_intp i = 0; i < length; i++) saved[i] = float_at(columns[out], i);
            }
            loop(piece, &length, strides, extra);
            float_column before = {(const char *)saved, sizeof(double), NPY_DOUBLE};
            flag_results(name, data[0] == data[out] ? before : columns[0],
                         data[out - 1] == data[out] ? before : columns[out - 1], columns[out], length);
        }
    }
}
