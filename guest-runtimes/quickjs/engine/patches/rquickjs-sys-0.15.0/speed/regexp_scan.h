/* For libregexp.c: finds where a match could start, without running the matcher at every position. */

/* The loop over positions that `lre_compile` puts before an expression that is not sticky. */
#define SCAN_LOOP_BYTES 11

/* The first instruction that has to consume a character or be at the start. */
static const uint8_t *first_test(const uint8_t *pc)
{
    while (*pc == REOP_save_start || *pc == REOP_save_reset || *pc == REOP_set_i32 || *pc == REOP_word_boundary)
        pc += reopcode_info[*pc].size;
    return pc;
}

static inline bool is_in_ranges(const uint8_t *pc, uint32_t c)
{
    for (const uint8_t *range = pc + 3, *end = range + 4 * get_u16(pc + 1); range < end; range += 4) {
        if (c <= get_u16(range + 2))
            return c >= get_u16(range);
    }
    return false;
}

/* The first position from `at` that passes the test, or `end`. Units are `1 << shift` bytes. */
static inline __attribute__((always_inline))
const uint8_t *next_candidate(REExecContext *s, const uint8_t *test, const uint8_t *at, int shift)
{
    const uint8_t *end = s->cbuf_end;
#define SKIP_UNTIL(passes)                                                \
    for (; at < end; at += 1 << shift) {                                  \
        uint32_t c = shift ? *(const uint16_t *)at : *at;                 \
        if (passes)                                                       \
            break;                                                        \
    }                                                                     \
    return at
    uint32_t wanted = get_u16(test + 1);
    switch (*test) {
    case REOP_char: SKIP_UNTIL(c == wanted);
    case REOP_char_i: SKIP_UNTIL(c >= 128 || (c | 32) == (wanted | 32));
    case REOP_space: SKIP_UNTIL(c <= ' ' || c >= 128);
    default: SKIP_UNTIL(is_in_ranges(test, c));
    }
#undef SKIP_UNTIL
}

static intptr_t lre_scan(REExecContext *s, uint8_t **capture, const uint8_t *bytecode, const uint8_t *at)
{
    const uint8_t *program = bytecode + RE_HEADER_LEN, *body = program + SCAN_LOOP_BYTES;
    if (lre_get_flags(bytecode) & LRE_FLAG_STICKY)
        return lre_exec_backtrack(s, capture, program, at);
    const uint8_t *test = first_test(body);
    if (*test == REOP_line_start)
        return lre_exec_backtrack(s, capture, body, at);
    /* Long lists of ranges are better left to the matcher's binary search. */
    bool can_scan = *test == REOP_char || *test == REOP_char_i || *test == REOP_space
        || (*test == REOP_range && get_u16(test + 1) <= 8);
    if (!can_scan || s->cbuf_type == 2)
        return lre_exec_backtrack(s, capture, program, at);
    for (;; at += 1 << s->cbuf_type) {
        at = s->cbuf_type ? next_candidate(s, test, at, 1) : next_candidate(s, test, at, 0);
        if (at >= s->cbuf_end)
            return 0;
        intptr_t found = lre_exec_backtrack(s, capture, body, at);
        if (found != 0)
            return found;
        for (int i = 0; i < s->capture_count * 2; i++)
            capture[i] = NULL;
    }
}
