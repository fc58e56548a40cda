/* An index of a function's variables by name. The compiler's own lists make a script with thousands
   of definitions take quadratic time. */

/* Fewer are searched faster than they are indexed. */
#define MIN_INDEXED_VARIABLES 32

static NameEntry *entry_for(NameIndex *index, JSAtom name)
{
    for (uint32_t at = hash32(name), step = 1;; at += step++) {
        NameEntry *entry = &index->entries[at & (index->size - 1)];
        if (entry->name == name || entry->name == JS_ATOM_NULL)
            return entry;
    }
}

/* NULL if the caller has to search. A name that no variable has gives an entry with none. */
static const NameEntry *look_up_name(JSContext *ctx, JSFunctionDef *fd, JSAtom name)
{
    static const NameEntry absent = { JS_ATOM_NULL, -1, -1, false };
    NameIndex *index = &fd->names;
    if (fd->var_count < MIN_INDEXED_VARIABLES)
        return NULL;
    if (index->size < 2 * fd->var_count) {
        int size = 4 << (31 - clz32(fd->var_count));
        NameEntry *entries = js_calloc_rt(ctx->rt, size, sizeof(NameEntry));
        if (!entries)
            return NULL;
        js_free(ctx, index->entries);
        *index = (NameIndex){ entries, size, 0 };
    }
    /* Not done as each is added, because it gets its scope only afterwards. */
    for (; index->indexed_count < fd->var_count; index->indexed_count++) {
        JSVarDef *variable = &fd->vars[index->indexed_count];
        NameEntry *entry = entry_for(index, variable->var_name);
        if (entry->name == JS_ATOM_NULL)
            *entry = (NameEntry){ variable->var_name, -1, -1, false };
        else
            entry->is_repeated = true;
        if (variable->scope_level > 0)
            entry->scoped = index->indexed_count;
        else if (entry->unscoped < 0)
            entry->unscoped = index->indexed_count;
    }
    NameEntry *entry = entry_for(index, name);
    return entry->name == JS_ATOM_NULL ? &absent : entry;
}

/* Where to start in the list of the variables that `scope` sees, to find `name`. */
static int first_candidate(JSContext *ctx, JSFunctionDef *fd, int scope, JSAtom name)
{
    const NameEntry *entry = look_up_name(ctx, fd, name);
    /* Walking the list also finds each `with`, and tells whether the scope is that of the parameters. */
    if (!entry || entry->is_repeated || fd->has_parameter_expressions
        || look_up_name(ctx, fd, JS_ATOM__with_)->name != JS_ATOM_NULL)
        return fd->scopes[scope].first;
    bool is_visible = entry->scoped >= 0 && is_child_scope(ctx, fd, scope, fd->vars[entry->scoped].scope_level);
    return is_visible ? entry->scoped : -1;
}
