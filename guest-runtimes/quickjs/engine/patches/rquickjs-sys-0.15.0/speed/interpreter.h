/* Shortcuts for the commonest instructions. */

static always_inline bool is_native(JSValueConst value)
{
    return JS_IsObject(value) && JS_VALUE_GET_OBJ(value)->class_id == JS_CLASS_C_FUNCTION;
}

/* A built-in does without the interpreter's large frame. */
static always_inline JSValue call_value(JSContext *ctx, JSValueConst callee, JSValueConst this_val,
                                        int argc, JSValueConst *argv, int flags)
{
    return is_native(callee) ? js_call_c_function(ctx, callee, this_val, argc, argv, flags)
                             : JS_CallInternal(ctx, callee, this_val, JS_UNDEFINED, argc, argv, flags);
}

/* The receiver and the method lie below `argv`. `list = list.concat(page)` appends to the list. */
static always_inline JSValue call_method(JSContext *ctx, JSStackFrame *frame, int argc, JSValue *argv)
{
    if (unlikely(is_native(argv[-1]) && JS_VALUE_GET_OBJ(argv[-1])->u.cfunc.c_function.generic == js_array_concat)
        && frame->cur_pc[-3] == OP_call_method && JS_IsObject(argv[-2])
        && !JS_VALUE_GET_OBJ(argv[-2])->first_weak_ref && is_about_to_die(ctx, frame, &argv[-2])) {
        JSValue result = concat_arrays(ctx, argv[-2], argc, vc(argv), true);
        if (applied(result))
            return result;
    }
    return call_value(ctx, argv[-1], argv[-2], argc, vc(argv), 0);
}

static JSValue *writable_slot(JSValueConst owner, JSAtom name)
{
    JSProperty *property;
    JSShapeProperty *field = JS_IsObject(owner) ? find_own_property(&property, JS_VALUE_GET_OBJ(owner), name) : NULL;
    bool is_writable = field && (field->flags & (JS_PROP_TMASK | JS_PROP_WRITABLE | JS_PROP_LENGTH)) == JS_PROP_WRITABLE;
    return is_writable ? &property->u.value : NULL;
}

/* Where the next instruction stores the `result` of this one, if it does and can run no code. */
static JSValue *assigned_slot(JSContext *ctx, JSStackFrame *frame, JSValue *result)
{
    const uint8_t *pc = frame->cur_pc;
    JSVarRef **captured = JS_VALUE_GET_OBJ(frame->cur_func)->u.func.var_refs;
    if (*pc == OP_put_field)
        return writable_slot(result[-1], get_u32(pc + 1));
    if (*pc == OP_dup)
        pc++;
    switch (*pc) {
    case OP_put_loc_check: case OP_put_loc: case OP_set_loc:
        return &frame->var_buf[get_u16(pc + 1)];
    case OP_put_loc8: case OP_set_loc8:
        return &frame->var_buf[pc[1]];
    case OP_put_loc0 ... OP_put_loc3:
        return &frame->var_buf[*pc - OP_put_loc0];
    case OP_set_loc0 ... OP_set_loc3:
        return &frame->var_buf[*pc - OP_set_loc0];
    case OP_put_arg0 ... OP_put_arg3:
        return &frame->arg_buf[*pc - OP_put_arg0];
    case OP_put_var_ref_check: case OP_put_var_ref:
        return captured[get_u16(pc + 1)]->pvalue;
    case OP_put_var_ref0 ... OP_put_var_ref3:
        return captured[*pc - OP_put_var_ref0]->pvalue;
    case OP_put_var:
        return find_own_property1(JS_VALUE_GET_OBJ(ctx->global_var_obj), get_u32(pc + 1))
            ? NULL : writable_slot(ctx->global_obj, get_u32(pc + 1));
    default:
        return NULL;
    }
}

/* Whether this operand, which the instruction's result replaces on the stack, has one other owner,
   and the next instruction assigns the result to that. Then nobody could see it change. */
static bool is_about_to_die(JSContext *ctx, JSStackFrame *frame, JSValue *operand)
{
    if (JS_REF_COUNT(JS_VALUE_GET_PTR(*operand)) != 2)
        return false;
    JSValue *slot = assigned_slot(ctx, frame, operand);
    return slot && JS_VALUE_GET_TAG(*slot) == JS_VALUE_GET_TAG(*operand)
        && JS_VALUE_GET_PTR(*slot) == JS_VALUE_GET_PTR(*operand);
}

/* A step of `for…of` inside an array or a narrow string. */
static always_inline bool next_item(JSContext *ctx, JSValueConst iterator, JSValueConst next, JSValue *item)
{
    if (!JS_IsObject(iterator) || !is_native(next))
        return false;
    JSObject *p = JS_VALUE_GET_OBJ(iterator);
    JSCFunctionType step = JS_VALUE_GET_OBJ(next)->u.cfunc.c_function;
    JSArrayIteratorData *state = p->u.array_iterator_data;
    if (p->class_id == JS_CLASS_ARRAY_ITERATOR && step.iterator_next == js_array_iterator_next) {
        JSObject *array = JS_VALUE_GET_OBJ(state->obj);
        if (state->kind != JS_ITERATOR_KIND_VALUE || !JS_IsObject(state->obj) || array->class_id != JS_CLASS_ARRAY
            || state->idx >= array->u.array.count)
            return false;
        *item = js_dup(array->u.array.u.values[state->idx++]);
        return true;
    }
    if (p->class_id == JS_CLASS_STRING_ITERATOR && step.iterator_next == js_string_iterator_next) {
        JSString *text = JS_VALUE_GET_STRING(state->obj);
        if (JS_IsUndefined(state->obj) || text->is_wide_char || state->idx >= text->len)
            return false;
        JSString *known = ctx->rt->characters[str8(text)[state->idx]];
        if (!known)
            return false;
        state->idx++;
        *item = js_dup(JS_MKPTR(JS_TAG_STRING, known));
        return true;
    }
    return false;
}

/* WebAssembly has no instruction for `fmod`, and the library's goes bit by bit. */
static inline double remainder_of(double dividend, double divisor)
{
    bool are_counts = dividend > 0 && dividend < 0x1p63 && dividend == trunc(dividend)
        && divisor > 0 && divisor < 0x1p63 && divisor == trunc(divisor);
    return are_counts ? (int64_t)dividend % (int64_t)divisor : fmod(dividend, divisor);
}
