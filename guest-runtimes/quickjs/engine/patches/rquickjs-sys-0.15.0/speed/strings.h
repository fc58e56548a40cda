/* Shortcuts for short and narrow strings. */

static void *copy_bytes(void *to, const void *from, size_t count)
{
    uint8_t *target = to;
    const uint8_t *source = from;
#define COPY_ENDS(size) \
    (__builtin_memcpy(target, source, size), __builtin_memcpy(target + count - size, source + count - size, size))
    if (count < 4) {
        if (count >= 2)
            COPY_ENDS(2);
        else if (count == 1)
            *target = *source;
    } else if (count < 8) {
        COPY_ENDS(4);
    } else if (count < 16) {
        COPY_ENDS(8);
    } else if (count < 32) {
        COPY_ENDS(16);
    } else if (count <= 64) {
        COPY_ENDS(32);
    } else {
        __builtin_memcpy(to, from, count);
    }
#undef COPY_ENDS
    return to;
}

static inline int compare_bytes(const uint8_t *left, const uint8_t *right, int count)
{
    int at = 0;
    while (at + 8 <= count && get_u64(left + at) == get_u64(right + at))
        at += 8;
    for (; at < count; at++) {
        if (left[at] != right[at])
            return left[at] - right[at];
    }
    return 0;
}

static inline JSValue one_character(JSContext *ctx, uint8_t character)
{
    JSString **known = &ctx->rt->characters[character];
    if (unlikely(!*known)) {
        *known = js_alloc_string(ctx, 1, false);
        if (!*known)
            return JS_EXCEPTION;
        str8(*known)[0] = character;
        str8(*known)[1] = '\0';
    }
    return js_dup(JS_MKPTR(JS_TAG_STRING, *known));
}

/* Adds a narrow string or an integer to a narrow string, and puts the sum in place of the first.
   `text += piece` appends where it can, and otherwise leaves room for the next piece. */
static bool add_to_string(JSContext *ctx, JSStackFrame *frame, JSValue *operands)
{
    JSString *left = JS_VALUE_GET_STRING(operands[0]), *right = JS_VALUE_GET_STRING(operands[1]);
    char digits[16];
    const void *piece = digits;
    uint32_t piece_length;
    if (left->is_wide_char || left->kind != JS_STRING_KIND_NORMAL || left->len > JS_STRING_ROPE_SHORT2_LEN)
        return false;
    if (JS_VALUE_GET_TAG(operands[1]) == JS_TAG_INT) {
        piece_length = i32toa(digits, JS_VALUE_GET_INT(operands[1]));
    } else if (JS_VALUE_GET_TAG(operands[1]) != JS_TAG_STRING) {
        return false;
    } else if (left->len == 0) {
        JS_FreeValue(ctx, operands[0]);
        operands[0] = operands[1];
        return true;
    } else if (!right->is_wide_char && right->len <= JS_STRING_ROPE_SHORT_LEN) {
        piece = str8(right);
        piece_length = right->len;
    } else {
        return false;
    }
    uint32_t start = left->len, length = start + piece_length;
    bool is_temporary = !left->atom_type && JS_REF_COUNT(left) == 1;
    bool is_growing = !left->atom_type && !is_temporary && is_about_to_die(ctx, frame, operands);
    JSString *sum = left;
    if (!(is_temporary || is_growing) || js_arena_usable_size(ctx->rt, left) <= sizeof(JSString) + length) {
        sum = js_alloc_string_rt(ctx->rt, is_growing ? length + length / 2 : length, false);
        if (!sum)
            return false;
        memcpy(sum + 1, left + 1, start);
        js_free_string(ctx->rt, left);
        operands[0] = JS_MKPTR(JS_TAG_STRING, sum);
    }
    uint8_t *bytes = (uint8_t *)(sum + 1);
    memcpy(bytes + start, piece, piece_length);
    bytes[length] = '\0';
    sum->len = length;
    sum->hash = 0;
    JS_FreeValue(ctx, operands[1]);
    return true;
}

static JSValue change_ascii_case(JSContext *ctx, JSString *text, bool to_lower)
{
    const uint8_t *source = str8(text);
    uint32_t length = text->len;
    uint8_t bits = 0, first = to_lower ? 'A' : 'a';
    if (text->is_wide_char)
        return NO_SHORTCUT;
    for (uint32_t i = 0; i < length; i++)
        bits |= source[i];
    if (bits >= 128)
        return NO_SHORTCUT;
    JSString *changed = js_alloc_string(ctx, length, false);
    if (!changed)
        return JS_EXCEPTION;
    uint8_t *target = str8(changed);
    for (uint32_t i = 0; i < length; i++)
        target[i] = source[i] ^ ((uint8_t)(source[i] - first) < 26 ? 32 : 0);
    target[length] = '\0';
    return JS_MKPTR(JS_TAG_STRING, changed);
}

/* For the years 0 to 9999. `fields` are those of `get_date_fields`. */
static JSValue iso_date_text(JSContext *ctx, const double *fields)
{
    static const uint8_t last_digits[] = { 3, 6, 9, 12, 15, 18, 22 };
    char text[] = "0000-00-00T00:00:00.000Z";
    for (int i = 0; i < countof(last_digits); i++) {
        uint32_t value = fields[i] + (i == 1);
        for (int at = last_digits[i]; value > 0; at--, value /= 10)
            text[at] = '0' + value % 10;
    }
    return js_new_string8_len(ctx, text, sizeof(text) - 1);
}
