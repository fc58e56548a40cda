/* `test`, `replace` and `split` without an array for each match, where `RegExp` is as it was built. */

#define MAX_CAPTURE_SLOTS 64

/* In the order of `flags`. */
static const struct { char letter; int mask; } regexp_flags[] = {
    { 'd', LRE_FLAG_INDICES }, { 'g', LRE_FLAG_GLOBAL }, { 'i', LRE_FLAG_IGNORECASE },
    { 'm', LRE_FLAG_MULTILINE }, { 's', LRE_FLAG_DOTALL }, { 'u', LRE_FLAG_UNICODE },
    { 'v', LRE_FLAG_UNICODE_SETS }, { 'y', LRE_FLAG_STICKY },
};

/* The bytecode of an expression that has no property but a whole `lastIndex`. */
static uint8_t *plain_bytecode(JSContext *ctx, JSValueConst regexp)
{
    JSObject *p = JS_VALUE_GET_OBJ(regexp);
    bool is_plain = JS_IsObject(regexp) && p->class_id == JS_CLASS_REGEXP && p->shape == ctx->regexp_shape
        && JS_VALUE_GET_TAG(p->prop[0].u.value) == JS_TAG_INT;
    return is_plain ? str8(p->u.regexp.bytecode) : NULL;
}

static bool are_flag_getters_intact(JSContext *ctx)
{
    JSObject *prototype = JS_VALUE_GET_OBJ(ctx->class_proto[JS_CLASS_REGEXP]);
    JSShapeProperty *fields = get_shape_prop(prototype->shape);
    int count = 0;
    for (int i = 0; i < prototype->shape->prop_count; i++)
        count += is_native_getter(&fields[i], &prototype->prop[i], js_regexp_get_flag);
    return count == countof(regexp_flags)
        && has_native_getter(ctx->class_proto[JS_CLASS_REGEXP], JS_ATOM_flags, js_regexp_get_flags);
}

static JSValue quick_regexp_flags(JSContext *ctx, JSValueConst regexp)
{
    uint8_t *bytecode = plain_bytecode(ctx, regexp);
    if (!bytecode || !are_flag_getters_intact(ctx))
        return NO_SHORTCUT;
    char letters[countof(regexp_flags)];
    int count = 0, flags = lre_get_flags(bytecode);
    for (int i = 0; i < countof(regexp_flags); i++) {
        if (flags & regexp_flags[i].mask)
            letters[count++] = regexp_flags[i].letter;
    }
    return count ? js_new_string8_len(ctx, letters, count) : js_empty_string(ctx->rt);
}

typedef struct {
    uint8_t *bytecode;
    int flags;
    JSString *text;
    /* Of the last match. */
    int start, end;
    uint8_t *captures[MAX_CAPTURE_SLOTS];
} Search;

static bool begin_search(JSContext *ctx, Search *search, JSValueConst regexp, JSValueConst text)
{
    JSValue exec;
    search->bytecode = plain_bytecode(ctx, regexp);
    if (!search->bytecode || JS_VALUE_GET_TAG(text) != JS_TAG_STRING)
        return false;
    search->flags = lre_get_flags(search->bytecode);
    search->text = JS_VALUE_GET_STRING(text);
    return !(search->flags & LRE_FLAG_STICKY) && lre_get_alloc_count(search->bytecode) <= MAX_CAPTURE_SLOTS
        && has_own_value(ctx->class_proto[JS_CLASS_REGEXP], JS_ATOM_exec, &exec)
        && JS_IsCFunction(ctx, exec, js_regexp_exec, 0);
}

/* 1 for a match that starts from `from` to `last`, 0 for none, and -1 for an exception. */
static int find_match(JSContext *ctx, Search *search, int from, int last)
{
    JSString *text = search->text;
    uint8_t *units = str8(text);
    int found = from > last ? 0
        : lre_exec(search->captures, search->bytecode, units, from, text->len, text->is_wide_char, ctx);
    if (found < 0) {
        JS_ThrowOutOfMemory(ctx);
        return -1;
    }
    if (!found)
        return 0;
    search->start = (search->captures[0] - units) >> text->is_wide_char;
    search->end = (search->captures[1] - units) >> text->is_wide_char;
    if (search->start > last)
        return 0;
    remember_match(ctx, text, search->captures, lre_get_capture_count(search->bytecode));
    return 1;
}

static int after_empty_match(Search *search)
{
    return string_advance_index(search->text, search->end, search->flags & (LRE_FLAG_UNICODE | LRE_FLAG_UNICODE_SETS));
}

static JSValue quick_regexp_test(JSContext *ctx, JSValueConst regexp, JSValueConst text)
{
    Search search;
    if (!begin_search(ctx, &search, regexp, text) || (search.flags & LRE_FLAG_GLOBAL))
        return NO_SHORTCUT;
    int found = find_match(ctx, &search, 0, search.text->len);
    return found < 0 ? JS_EXCEPTION : js_bool(found);
}

static JSValue quick_regexp_replace(JSContext *ctx, JSValueConst regexp, JSValueConst text,
                                    JSValueConst replacement)
{
    Search search;
    if (JS_VALUE_GET_TAG(replacement) != JS_TAG_STRING || !begin_search(ctx, &search, regexp, text)
        || string_indexof_char(JS_VALUE_GET_STRING(replacement), '$', 0) >= 0 || !are_flag_getters_intact(ctx))
        return NO_SHORTCUT;
    bool is_global = search.flags & LRE_FLAG_GLOBAL;
    if (is_global)
        JS_VALUE_GET_OBJ(regexp)->prop[0].u.value = js_int32(0);
    int length = search.text->len, copied = 0, found = find_match(ctx, &search, 0, length);
    if (found <= 0)
        return found < 0 ? JS_EXCEPTION : js_dup(text);
    /* A slice shares the rest, so that eating a text from its front takes linear time. */
    if (!is_global && search.start == 0 && JS_IsEmptyString(replacement))
        return js_sub_string(ctx, search.text, search.end, length);
    StringBuffer result;
    string_buffer_init(ctx, &result, length);
    while (found > 0) {
        string_buffer_concat(&result, search.text, copied, search.start);
        string_buffer_concat_value(&result, replacement);
        copied = search.end;
        int next = search.start == search.end ? after_empty_match(&search) : search.end;
        found = is_global ? find_match(ctx, &search, next, length) : 0;
    }
    if (found < 0) {
        string_buffer_free(&result);
        return JS_EXCEPTION;
    }
    string_buffer_concat(&result, search.text, copied, length);
    return string_buffer_end(&result);
}

static bool push_piece(JSContext *ctx, JSValueConst pieces, JSString *text, int start, int end)
{
    JSValue piece = js_sub_string(ctx, text, start, end);
    return !JS_IsException(piece) && add_fast_array_element(ctx, JS_VALUE_GET_OBJ(pieces), piece, JS_PROP_THROW) >= 0;
}

/* The standard compiles a sticky copy of the expression, and tries that at every position. */
static JSValue quick_regexp_split(JSContext *ctx, JSValueConst regexp, JSValueConst text)
{
    Search search;
    if (!begin_search(ctx, &search, regexp, text) || search.text->len == 0
        || lre_get_capture_count(search.bytecode) > 1 || !are_flag_getters_intact(ctx)
        || !has_own_species(ctx, ctx->class_proto[JS_CLASS_REGEXP], ctx->regexp_ctor))
        return NO_SHORTCUT;
    JSValue pieces = JS_NewArray(ctx);
    if (JS_IsException(pieces))
        return pieces;
    int length = search.text->len, start = 0, from = 0, found;
    while ((found = find_match(ctx, &search, from, length - 1)) > 0) {
        if (search.end == start) {
            from = after_empty_match(&search);
        } else if (push_piece(ctx, pieces, search.text, start, search.start)) {
            from = start = search.end;
        } else {
            break;
        }
    }
    if (found == 0 && push_piece(ctx, pieces, search.text, start, length))
        return pieces;
    JS_FreeValue(ctx, pieces);
    return JS_EXCEPTION;
}
