// Python sees positions as int64, as on a desktop, while numpy's C code counts in 32 bits. These convert between the two.

// Returns an array of wide integers as one of npy_intp, and anything else as it is. A plain cast would wrap.
NPY_NO_EXPORT PyObject *npy_narrow_indices(PyObject *indices) {
    PyArrayObject *given = (PyArrayObject *)PyArray_FROM_O(indices);
    if (given == NULL) return NULL;
    if (!PyArray_ISINTEGER(given) || PyArray_CanCastSafely(PyArray_TYPE(given), NPY_INTP)) {
        Py_DECREF(given);
        return Py_NewRef(indices);
    }
    int layout = PyArray_ISFORTRAN(given) ? NPY_ARRAY_FARRAY_RO : NPY_ARRAY_CARRAY_RO;
    PyArrayObject *wide = (PyArrayObject *)PyArray_FROM_OTF((PyObject *)given, NPY_INT64, layout | NPY_ARRAY_FORCECAST);
    Py_DECREF(given);
    if (wide == NULL) return NULL;

    PyObject *narrow = PyArray_NewLikeArray(wide, NPY_ANYORDER, PyArray_DescrFromType(NPY_INTP), 1);
    if (narrow != NULL) {
        const npy_int64 *from = PyArray_DATA(wide);
        npy_intp *to = PyArray_DATA((PyArrayObject *)narrow);
        for (npy_intp i = 0, count = PyArray_SIZE(wide); i < count; i++) {
            to[i] = (npy_intp)from[i];
            if (to[i] != from[i]) {
                PyErr_Format(PyExc_IndexError, "index %lld is out of bounds for any array", from[i]);
                Py_CLEAR(narrow);
                break;
            }
        }
    }
    Py_DECREF(wide);
    return narrow;
}

// PyArray_FromAny for positions.
NPY_NO_EXPORT PyObject *npy_indices_from_any(PyObject *indices, int min_depth, int max_depth, int flags) {
    PyObject *narrow = npy_narrow_indices(indices);
    if (narrow == NULL) return NULL;
    PyObject *array = PyArray_FromAny(narrow, PyArray_DescrFromType(NPY_INTP), min_depth, max_depth, flags, NULL);
    Py_DECREF(narrow);
    return array;
}

// Takes over a new array or scalar of npy_intp, a new tuple of them or NULL, and returns the same with int64.
NPY_NO_EXPORT PyObject *npy_widen_indices(PyObject *indices) {
    if (indices == NULL) return NULL;
    if (PyTuple_Check(indices)) {
        for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(indices); i++) {
            PyObject *item = npy_widen_indices(PyTuple_GET_ITEM(indices, i));
            PyTuple_SET_ITEM(indices, i, item);
            if (item == NULL) {
                Py_DECREF(indices);
                return NULL;
            }
        }
        return indices;
    }
    PyObject *wide = PyArray_FROM_OT(indices, NPY_INT64);
    Py_DECREF(indices);
    return PyArray_Return((PyArrayObject *)wide);
}
