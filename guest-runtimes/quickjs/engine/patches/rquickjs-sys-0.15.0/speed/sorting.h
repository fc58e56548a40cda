/* Sorts by `(a, b) => a - b` or `(a, b) => b.key - a.key` without calling it, wherever both are numbers. */

/* Reads an instruction that fetches an argument, and perhaps a field of it. Gives the argument, or -1. */
static int read_operand(const uint8_t **pc, JSAtom *field)
{
    int argument = **pc - OP_get_arg0;
    if (argument != 0 && argument != 1)
        return -1;
    *field = (*pc)[1] == OP_get_field ? get_u32(*pc + 2) : JS_ATOM_NULL;
    *pc += (*pc)[1] == OP_get_field ? 6 : 1;
    return argument;
}

static Subtraction as_subtraction(JSValueConst comparator)
{
    if (!JS_IsObject(comparator) || JS_VALUE_GET_OBJ(comparator)->class_id != JS_CLASS_BYTECODE_FUNCTION)
        return (Subtraction){ 0 };
    const uint8_t *pc = JS_VALUE_GET_OBJ(comparator)->u.func.function_bytecode->byte_code_buf;
    JSAtom field, other_field;
    int left = read_operand(&pc, &field);
    if (left < 0 || read_operand(&pc, &other_field) != 1 - left || field != other_field
        || pc[0] != OP_sub || pc[1] != OP_return)
        return (Subtraction){ 0 };
    return (Subtraction){ left == 0 ? 1 : -1, field };
}

static always_inline bool read_number(JSValueConst item, JSAtom field, double *number)
{
    JSValue value = unsafe_unconst(item);
    return (field == JS_ATOM_NULL || (JS_IsObject(item) && has_own_value(item, field, &value)))
        && js_arith_to_float64(value, number);
}

static always_inline bool subtract(Subtraction by, JSValueConst first, JSValueConst second, int *order)
{
    double a, b;
    if (by.sign == 0 || !read_number(first, by.field, &a) || !read_number(second, by.field, &b))
        return false;
    *order = by.sign * ((a > b) - (a < b));
    return true;
}
