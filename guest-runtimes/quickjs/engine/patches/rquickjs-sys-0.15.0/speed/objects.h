/* Remembers the shapes that objects pass through as they get their properties.

   QuickJS frees a shape with its last object, so it would make those of a half-built row again for
   every row. The cycle collector knows nothing of these references: they are dropped before it runs. */

/* Beyond this an object is probably a table, whose one shape must stay free to grow in place. */
#define MAX_REMEMBERED_PROPERTIES 64

static void keep_first_shape(JSRuntime *rt, JSShape *shape)
{
    JSShape **slot = &rt->first_shapes[rt->first_shape_count++ % countof(rt->first_shapes)];
    JSShape *evicted = *slot;
    *slot = js_dup_shape(shape);
    js_free_shape_null(rt, evicted);
}

static void forget_shapes(JSRuntime *rt)
{
    for (int i = 0; i < countof(rt->first_shapes); i++) {
        js_free_shape_null(rt, rt->first_shapes[i]);
        rt->first_shapes[i] = NULL;
    }
    for (int i = 0; i < countof(rt->transitions); i++) {
        js_free_shape_null(rt, rt->transitions[i].from);
        js_free_shape_null(rt, rt->transitions[i].to);
        rt->transitions[i] = (ShapeTransition){ 0 };
    }
}

static no_inline JSProperty *add_and_remember(JSContext *ctx, JSObject *object, JSAtom name, int flags,
                                              ShapeTransition *slot)
{
    JSShape *from = js_dup_shape(object->shape);
    JSProperty *property = add_new_property(ctx, object, name, flags);
    if (!property) {
        js_free_shape(ctx->rt, from);
        return NULL;
    }
    ShapeTransition evicted = *slot;
    *slot = (ShapeTransition){ from, js_dup_shape(object->shape), name, flags };
    js_free_shape_null(ctx->rt, evicted.from);
    js_free_shape_null(ctx->rt, evicted.to);
    return property;
}

static JSProperty *add_property(JSContext *ctx, JSObject *object, JSAtom name, int flags)
{
    JSShape *from = object->shape;
    if (!from->is_hashed || object->is_prototype || from->prop_count >= MAX_REMEMBERED_PROPERTIES)
        return add_new_property(ctx, object, name, flags);
    uint32_t key = (from->hash + name) * 0x9e3779b1 + flags;
    ShapeTransition *slot = &ctx->rt->transitions[key >> (32 - TRANSITION_BITS)];
    if (slot->from != from || slot->name != name || slot->flags != flags) {
        /* Remembering costs a copy of the shape, so a step must be taken twice to earn it. */
        if (slot->last_missed == key)
            return add_and_remember(ctx, object, name, flags, slot);
        slot->last_missed = key;
        return add_new_property(ctx, object, name, flags);
    }
    JSShape *to = slot->to;
    if (to->prop_size != from->prop_size) {
        JSProperty *properties = js_realloc(ctx, object->prop, sizeof(JSProperty) * to->prop_size);
        if (!properties)
            return NULL;
        object->prop = properties;
    }
    object->shape = js_dup_shape(to);
    JS_REF_COUNT(from)--;
    return &object->prop[from->prop_count];
}

static bool has_own_value(JSValueConst object, JSAtom name, JSValue *value)
{
    JSProperty *property;
    JSShapeProperty *field = find_own_property(&property, JS_VALUE_GET_OBJ(object), name);
    if (!field || (field->flags & JS_PROP_TMASK))
        return false;
    *value = property->u.value;
    return true;
}

static inline bool is_native_getter(JSShapeProperty *field, JSProperty *property, void *function)
{
    if (!field || (field->flags & JS_PROP_TMASK) != JS_PROP_GETSET)
        return false;
    JSObject *getter = property->u.getset.getter;
    return getter && getter->class_id == JS_CLASS_C_FUNCTION && (void *)getter->u.cfunc.c_function.generic == function;
}

static bool has_native_getter(JSValueConst object, JSAtom name, void *function)
{
    JSProperty *property;
    JSShapeProperty *field = find_own_property(&property, JS_VALUE_GET_OBJ(object), name);
    return is_native_getter(field, property, function);
}

/* Whether `prototype.constructor[Symbol.species]` is still `constructor`. */
static bool has_own_species(JSContext *ctx, JSValueConst prototype, JSValueConst constructor)
{
    JSValue found;
    return has_own_value(prototype, JS_ATOM_constructor, &found) && JS_IsObject(found)
        && JS_VALUE_GET_OBJ(found) == JS_VALUE_GET_OBJ(constructor)
        && has_native_getter(constructor, JS_ATOM_Symbol_species, js_get_this);
}
