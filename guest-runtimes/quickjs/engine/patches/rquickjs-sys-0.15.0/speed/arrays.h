/* Dense arrays that grow and shrink at either end in constant time.

   An array's storage has `skipped` unused slots before `values`. Its `size` does not count them. */

/* An array with no holes and no properties but its length, whose prototypes have no items. */
static inline JSObject *as_plain_array(JSContext *ctx, JSValueConst value)
{
    if (!JS_IsObject(value))
        return NULL;
    JSObject *array = JS_VALUE_GET_OBJ(value);
    bool is_plain = array->shape == ctx->array_shape && array->fast_array && array->extensible
        && ctx->std_array_prototype && JS_VALUE_GET_TAG(array->prop[0].u.value) == JS_TAG_INT
        && JS_VALUE_GET_INT(array->prop[0].u.value) == array->u.array.count;
    return is_plain ? array : NULL;
}

static inline bool is_end_of_array(JSValueConst array, int64_t index)
{
    JSObject *p = JS_VALUE_GET_OBJ(array);
    return JS_IsObject(array) && p->class_id == JS_CLASS_ARRAY && p->fast_array && p->extensible
        && index == p->u.array.count;
}

/* Whether `map`, `slice` and their kin would make their result with `Array` itself. */
static bool makes_plain_arrays(JSContext *ctx, JSValueConst array)
{
    return as_plain_array(ctx, array)
        && has_own_species(ctx, ctx->class_proto[JS_CLASS_ARRAY], ctx->array_ctor);
}

static inline JSValue *array_storage(JSObject *array)
{
    return array->u.array.skipped ? array->u.array.u.values - array->u.array.skipped : array->u.array.u.values;
}

/* Moves the start of the array, and no item. */
static inline void skip_items(JSObject *array, int32_t count)
{
    array->u.array.u.values += count;
    array->u.array.skipped += count;
    array->u.array.u1.size -= count;
}

/* Moves the items down if that frees as many slots as it copies. Tells whether `needed` then fit. */
static bool reclaim_skipped(JSObject *array, uint32_t needed)
{
    if (array->u.array.skipped == 0 || array->u.array.skipped < array->u.array.count)
        return false;
    memmove(array_storage(array), array->u.array.u.values, array->u.array.count * sizeof(JSValue));
    skip_items(array, -array->u.array.skipped);
    return needed <= array->u.array.u1.size;
}

static int reserve_front(JSContext *ctx, JSObject *array, uint32_t needed)
{
    uint32_t count = array->u.array.count, room = needed + count / 2;
    JSValue *storage = js_calloc(ctx, (size_t)room + count, sizeof(JSValue));
    if (!storage)
        return -1;
    if (count > 0)
        memcpy(storage + room, array->u.array.u.values, count * sizeof(JSValue));
    js_free(ctx, array_storage(array));
    array->u.array.u.values = storage + room;
    array->u.array.skipped = room;
    array->u.array.u1.size = count;
    return 0;
}

static inline void set_count(JSObject *array, uint32_t count)
{
    array->u.array.count = count;
    array->prop[0].u.value = js_int32(count);
}

/* `splice` for a plain array, moving its shorter side. The caller keeps the removed items alive. */
static int replace_items(JSContext *ctx, JSObject *array, uint32_t start, uint32_t removed,
                         uint32_t added, JSValueConst *items)
{
    uint32_t count = array->u.array.count, after = count - start - removed;
    int32_t growth = added - removed;
    bool moves_front = start < after;
    if (moves_front ? growth > (int32_t)array->u.array.skipped && reserve_front(ctx, array, growth)
                    : count + growth > array->u.array.u1.size && expand_fast_array(ctx, array, count + growth))
        return -1;
    JSValue *values = array->u.array.u.values;
    for (uint32_t i = 0; i < removed; i++)
        JS_FreeValue(ctx, values[start + i]);
    if (moves_front) {
        if (growth != 0 && start > 0)
            memmove(values - growth, values, start * sizeof(JSValue));
        skip_items(array, -growth);
    } else if (growth != 0 && after > 0) {
        memmove(values + start + added, values + start + removed, after * sizeof(JSValue));
    }
    for (uint32_t i = 0; i < added; i++)
        array->u.array.u.values[start + i] = js_dup(items[i]);
    set_count(array, count + growth);
    return 0;
}

/* For a plain array, which `items` is no part of. */
static int append_items(JSContext *ctx, JSObject *array, uint32_t count, JSValueConst *items)
{
    return replace_items(ctx, array, array->u.array.count, 0, count, items);
}

/* An array that is filled out of order becomes a hash table. This undoes that once no hole is left. */
static void make_dense(JSContext *ctx, JSValueConst value)
{
    JSObject *array = JS_VALUE_GET_OBJ(value);
    if (!JS_IsObject(value) || array->class_id != JS_CLASS_ARRAY || array->fast_array || !array->extensible)
        return;
    JSShape *shape = array->shape;
    JSShapeProperty *fields = get_shape_prop(shape);
    int count = shape->prop_count - shape->deleted_prop_count - 1;
    if (shape->proto != ctx->array_shape->proto || !(fields[0].flags & JS_PROP_WRITABLE)
        || JS_VALUE_GET_TAG(array->prop[0].u.value) != JS_TAG_INT || JS_VALUE_GET_INT(array->prop[0].u.value) != count)
        return;
    for (int i = 1; i < shape->prop_count; i++) {
        JSAtom key = fields[i].atom;
        if (key != JS_ATOM_NULL
            && !(__JS_AtomIsTaggedInt(key) && __JS_AtomToUInt32(key) < count && fields[i].flags == JS_PROP_C_W_E))
            return;
    }
    JSValue *values = js_malloc_rt(ctx->rt, count * sizeof(JSValue));
    if (!values)
        return;
    for (int i = 1; i < shape->prop_count; i++) {
        if (fields[i].atom != JS_ATOM_NULL)
            values[__JS_AtomToUInt32(fields[i].atom)] = array->prop[i].u.value;
    }
    array->shape = js_dup_shape(ctx->array_shape);
    js_free_shape(ctx->rt, shape);
    JSProperty *shrunk = js_realloc_rt(ctx->rt, array->prop, array->shape->prop_size * sizeof(JSProperty));
    array->prop = shrunk ? shrunk : array->prop;
    array->fast_array = true;
    array->u.array.u.values = values;
    array->u.array.u1.size = array->u.array.count = count;
}

static inline bool declares_spreading(JSObject *object)
{
    return find_own_property1(object, JS_ATOM_Symbol_isConcatSpreadable);
}

/* How many items `concat` takes from the value, or -1 if only running code could tell. */
static int64_t concatenated_count(JSContext *ctx, JSValueConst value)
{
    if (!JS_IsObject(value))
        return 1;
    JSObject *object = JS_VALUE_GET_OBJ(value);
    if (as_plain_array(ctx, value))
        return object->u.array.count;
    bool is_record = object->class_id == JS_CLASS_OBJECT && !declares_spreading(object)
        && object->shape->proto == JS_VALUE_GET_OBJ(ctx->class_proto[JS_CLASS_OBJECT]);
    return is_record ? 1 : -1;
}

static JSValue concat_arrays(JSContext *ctx, JSValueConst first, int argc, JSValueConst *argv, bool in_place)
{
    if (!makes_plain_arrays(ctx, first) || declares_spreading(JS_VALUE_GET_OBJ(ctx->class_proto[JS_CLASS_ARRAY]))
        || declares_spreading(JS_VALUE_GET_OBJ(ctx->class_proto[JS_CLASS_OBJECT])))
        return NO_SHORTCUT;
    int64_t total = JS_VALUE_GET_OBJ(first)->u.array.count;
    for (int i = 0; i < argc; i++) {
        int64_t count = concatenated_count(ctx, argv[i]);
        total += count;
        if (count < 0 || total > INT32_MAX / sizeof(JSValue))
            return NO_SHORTCUT;
    }
    JSValue result = in_place ? js_dup(first) : JS_NewArray(ctx);
    if (JS_IsException(result))
        return result;
    JSObject *array = JS_VALUE_GET_OBJ(result);
    if (total > array->u.array.u1.size && expand_fast_array(ctx, array, total)) {
        JS_FreeValue(ctx, result);
        return JS_EXCEPTION;
    }
    /* With the room reserved, these cannot fail. */
    for (int i = in_place ? 0 : -1; i < argc; i++) {
        JSValueConst part = i < 0 ? first : argv[i];
        JSObject *list = as_plain_array(ctx, part);
        append_items(ctx, array, list ? list->u.array.count : 1, list ? vc(list->u.array.u.values) : &part);
    }
    return result;
}
