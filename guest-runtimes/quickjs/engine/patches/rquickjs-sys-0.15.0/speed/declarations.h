/* What quickjs.c calls in this folder. It includes this after its types, and definitions.h at its end.

   Invariant: a script cannot tell a shortcut from the code that it replaces. Each one checks that
   nothing it skips has been redefined, and otherwise leaves the work to QuickJS. */

#define always_inline inline __attribute__((always_inline))

/* The answer of a shortcut that does not apply. */
#define NO_SHORTCUT JS_UNINITIALIZED
#define applied(result) (!JS_IsUninitialized(result))

/* memory.copy is a call to the host, which costs more than moving a few words. */
static void *copy_bytes(void *to, const void *from, size_t count);
#define memcpy(to, from, count) \
    (__builtin_constant_p(count) ? __builtin_memcpy(to, from, count) : copy_bytes(to, from, count))

/* arrays.h */
static inline JSObject *as_plain_array(JSContext *ctx, JSValueConst value);
static inline bool is_end_of_array(JSValueConst array, int64_t index);
static bool makes_plain_arrays(JSContext *ctx, JSValueConst array);
static inline JSValue *array_storage(JSObject *array);
static inline void skip_items(JSObject *array, int32_t count);
static bool reclaim_skipped(JSObject *array, uint32_t needed);
static int replace_items(JSContext *ctx, JSObject *array, uint32_t start, uint32_t removed,
                         uint32_t added, JSValueConst *items);
static int append_items(JSContext *ctx, JSObject *array, uint32_t count, JSValueConst *items);
static void make_dense(JSContext *ctx, JSValueConst array);
static JSValue concat_arrays(JSContext *ctx, JSValueConst first, int argc, JSValueConst *argv, bool in_place);

/* interpreter.h */
static always_inline JSValue call_value(JSContext *ctx, JSValueConst callee, JSValueConst this_val,
                                        int argc, JSValueConst *argv, int flags);
static always_inline JSValue call_method(JSContext *ctx, JSStackFrame *frame, int argc, JSValue *argv);
static bool is_about_to_die(JSContext *ctx, JSStackFrame *frame, JSValue *operand);
static always_inline bool next_item(JSContext *ctx, JSValueConst iterator, JSValueConst next, JSValue *item);
static inline double remainder_of(double dividend, double divisor);

/* objects.h */
static void keep_first_shape(JSRuntime *rt, JSShape *shape);
static void forget_shapes(JSRuntime *rt);
static bool has_own_species(JSContext *ctx, JSValueConst prototype, JSValueConst constructor);

/* regexps.h */
static JSValue quick_regexp_flags(JSContext *ctx, JSValueConst regexp);
static JSValue quick_regexp_test(JSContext *ctx, JSValueConst regexp, JSValueConst text);
static JSValue quick_regexp_replace(JSContext *ctx, JSValueConst regexp, JSValueConst text,
                                    JSValueConst replacement);
static JSValue quick_regexp_split(JSContext *ctx, JSValueConst regexp, JSValueConst text);

/* scopes.h */
typedef struct {
    JSAtom name;
    /* Indices of variables, or -1: the first that belongs to the whole function, and one of a block. */
    int unscoped, scoped;
    bool is_repeated;
} NameEntry;

typedef struct {
    NameEntry *entries;
    int size, indexed_count;
} NameIndex;

struct JSFunctionDef;
static const NameEntry *look_up_name(JSContext *ctx, struct JSFunctionDef *fd, JSAtom name);
static int first_candidate(JSContext *ctx, struct JSFunctionDef *fd, int scope, JSAtom name);

/* sorting.h */
typedef struct {
    /* 1 for the first argument less the second, -1 for the reverse, and 0 for any other function. */
    int sign;
    JSAtom field;
} Subtraction;

static Subtraction as_subtraction(JSValueConst comparator);
static always_inline bool subtract(Subtraction by, JSValueConst first, JSValueConst second, int *order);

/* strings.h */
static inline JSValue one_character(JSContext *ctx, uint8_t character);
static inline int compare_bytes(const uint8_t *left, const uint8_t *right, int count);
static bool add_to_string(JSContext *ctx, JSStackFrame *frame, JSValue *operands);
static JSValue change_ascii_case(JSContext *ctx, JSString *text, bool to_lower);
static JSValue iso_date_text(JSContext *ctx, const double *fields);
/* In the engine's src/hooks/number.rs. Writes at most 32 bytes, and gives their count. */
size_t engine_format_number(double finite, char *text);
