// Writes docs/cel-functions.md from the tables that the engine uses.
//
//     cel_reference > docs/cel-functions.md
//     cel_reference --check docs/cel-functions.md
#include "cel/libraries.h"
#include "cel/parser.h"
#include "cel/program.h"
#include "host/files.h"

#include <stdio.h>

// If at least this many overloads differ only in the type of a list's items, they are shown as one.
#define MANY_ROWS 4

// Operators and macros are syntax, so they have no rows to carry their descriptions.
typedef struct {
    const char *forms; // separated by line feeds
    const char *doc, *example;
    int since;
} Syntax;

// clang-format off
static const Syntax operators[] = {
    {"x.f\nx[i]", "A field, a key or an item; an error if there is none.",
     "{'a-b': [7]}['a-b'][0] == 7"},
    {"x.?f\nx[?i]", "A field, a key or an item as an optional, which is none if it is missing.",
     "{'a': 1}.?b.orValue(0) == 0", 28},
    {"!a\n-a", "Negation.", "!(-1 > 0)"},
    {"a * b\na / b\na % b", "Arithmetic on two numbers of the same type. Overflow is an error, "
     "and doubles have no `%`.", "7 / 2 == 3"},
    {"a + b\na - b", "Arithmetic on numbers of the same type, and on times and durations. `+` "
     "also joins strings, bytes and lists.",
     "timestamp(0) + duration('1m') == timestamp(60)"},
    {"a < b\na <= b\na > b\na >= b", "Compares numbers, bools, strings, bytes, times and "
     "durations. Since 1.28, the numbers may differ in type.", "1 < 1.5"},
    {"a == b\na != b", "Deep equality. The types must agree, unless one is `dyn`.",
     "{'a': [1]} == {'a': [1]}"},
    {"a in b", "Whether a list has the item, or a map has the key. It has the same precedence "
     "as the comparisons.",
     "'app' in {'app': 'web'}"},
    {"a && b", "False if either operand is false, even if the other is an error.",
     "!(1 / 0 == 1 && false)"},
    {"a || b", "True if either operand is true, even if the other is an error.",
     "1 / 0 == 1 || true"},
    {"c ? a : b", "Evaluates only the branch that is chosen.", "(true ? 1 : 1 / 0) == 1"},
};

static const Syntax macros[] = {
    {"has(x.f)", "Whether the field is present. Only the last field is tested: if `x` itself is "
     "missing, that is an error.", "!has({'a': 1}.b)"},
    {"r.all(v, p)\nr.exists(v, p)", "Whether `p` holds for all entries, or for any entry. Both "
     "stop early and absorb errors, as `&&` and `||` do.", "[1, 2].all(n, n > 0)"},
    {"r.exists_one(v, p)", "Whether `p` holds for exactly one entry.",
     "[1, 2].exists_one(n, n > 1)"},
    {"r.map(v, e)\nr.map(v, p, e)",
     "A list of `e` for each entry, or only for the entries where `p` holds.",
     "[1, 2].map(n, n * 2) == [2, 4]"},
    {"r.filter(v, p)", "A list of the entries for which `p` holds.",
     "[1, 2].filter(n, n > 1) == [2]"},
    {"r.all(k, v, p)\nr.exists(k, v, p)\nr.existsOne(k, v, p)\nr.exists_one(k, v, p)",
     "The macros above, with two variables.", "{'a': 'a'}.all(k, v, k == v)", 32},
    {"r.transformList(k, v, e)\nr.transformList(k, v, p, e)", "Like `map`, with two variables.",
     "[5, 6].transformList(i, n, i + n) == [5, 7]", 32},
    {"r.transformMap(k, v, e)\nr.transformMap(k, v, p, e)", "The map from each `k` to `e`.",
     "{'a': 1}.transformMap(k, n, n + 1) == {'a': 2}", 32},
    {"r.transformMapEntry(k, v, m)\nr.transformMapEntry(k, v, p, m)",
     "The union of the maps `m`. A repeated key is an error.",
     "{'a': 1}.transformMapEntry(k, n, {n: k}) == {1: 'a'}", 32},
    {"r.sortBy(v, e)", "The list sorted in ascending order of `e`.",
     "['bb', 'c'].sortBy(s, s.size()) == ['c', 'bb']", 34},
    {"o.optMap(v, e)", "An optional holding `e`, unless `o` is none.",
     "optional.of(1).optMap(n, n + 1).value() == 2", 28},
    {"o.optFlatMap(v, e)", "Like `optMap`, where `e` is itself an optional.",
     "optional.of([1]).optFlatMap(l, l[?0]).value() == 1", 29},
};
// clang-format on

static const char introduction[] =
    "# CEL functions\n"
    "\n"
    "<!-- Written by tests/tools/cel_reference.c from the tables in src/cel/lib. -->\n"
    "\n"
    "Everything that an expression in a policy can use. Each example is true; try one with\n"
    "`usher eval`. In a signature, `A` and `B` stand for any type.\n"
    "\n"
    "**Since** is the Kubernetes release that added a function. An API server accepts it in a new\n"
    "policy one release later, and so does `--kubernetes-version`.\n";

static void add_cell_text(Buf *page, Str text) {
    for (size_t i = 0; i < text.len; i++) {
        buf_add_repeat(page, '\\', text.ptr[i] == '|');
        buf_add_char(page, text.ptr[i]);
    }
}

static void add_code(Buf *page, Str lines) {
    for (Str line; str_next_part(&lines, '\n', &line);) {
        buf_add_char(page, '`');
        add_cell_text(page, line);
        buf_add_cstr(page, lines.len ? "`<br>" : "`");
    }
}

static void add_heading(Buf *page, const char *title, const char *intro) {
    buf_printf(page, "\n## %s\n\n", title);
    if (intro)
        buf_printf(page, "%s\n\n", intro);
    buf_add_cstr(page, "| Form | Gives | Example | Since |\n| --- | --- | --- | --- |\n");
}

static void add_entry(Buf *page, const Syntax *entry) {
    buf_add_cstr(page, "| ");
    add_code(page, str_from(entry->forms));
    buf_add_cstr(page, " | ");
    add_cell_text(page, str_from(entry->doc));
    buf_add_cstr(page, " | ");
    add_code(page, str_from(entry->example));
    if (entry->since)
        buf_printf(page, " | 1.%d |\n", entry->since);
    else
        buf_add_cstr(page, " | |\n");
}

static bool holds(Arena *arena, const char *example, Diag *diag) {
    Source source = {STR("example"), str_from(example)};
    const CelProgram *program;
    CelEval eval = {arena, NULL, CEL_COST_LIMIT};
    bool ok =
        cel_compile(arena, &(CelEnv){.libraries = cel_native_libraries}, &source, &program, diag) &&
        value_is_true(cel_run(program, &eval));
    return ok || diag_fail(diag, NO_SPAN, "this example is not true: %s", example);
}

static bool add_syntax(Buf *page, const Syntax *entries, size_t count, Diag *diag) {
    for (size_t i = 0; i < count; i++) {
        if (!holds(page->arena, entries[i].example, diag))
            return false;
        add_entry(page, &entries[i]);
    }
    return true;
}

static bool has_every_macro(Buf *page, Diag *diag) {
    for (const CelMacro *macro = cel_macros; macro->name; macro++)
        if (!str_contains(buf_str(page), str_format(page->arena, ".%s(", macro->name)))
            return diag_fail(diag, NO_SPAN, "the macro %s is not described", macro->name);
    return true;
}

// "list(int).min() -> int" and its like become "list(A).min() -> A". Returns a sentence on what A
// is.
static Str add_general_form(Buf *forms, const CelOverload *rows, size_t count) {
    CelOverload general = rows[0];
    general.params[0] = cel_type_with(forms->arena, &cel_type_list, CEL_A, NULL);
    if (!cel_type_equal(rows[0].result, rows[1].result))
        general.result = rows[0].result->kind == CEL_KIND_LIST ? general.params[0] : CEL_A;
    cel_overload_write(forms, &general);
    Buf types = buf_in(forms->arena);
    for (size_t i = 0; i < count; i++) {
        buf_add_cstr(&types, i == 0 ? " `A` is " : i + 1 < count ? ", " : " or ");
        cel_type_write(&types, rows[i].params[0]->params[0]);
    }
    buf_add_char(&types, '.');
    return buf_str(&types);
}

// Library types are long, and the section says which library is meant.
static const char *without_packages(Arena *arena, Str forms) {
    Buf out = buf_in(arena);
    while (forms.len > 0) {
        if (str_take_prefix(&forms, STR("kubernetes.")))
            str_take_prefix(&forms, STR("authorization."));
        buf_add(&out, str_slice(forms, 0, 1));
        forms = str_skip(forms, 1);
    }
    return buf_cstr(&out);
}

static void add_function(Buf *page, const CelOverload *rows, size_t count) {
    Buf forms = buf_in(page->arena);
    bool general = count >= MANY_ROWS;
    for (size_t i = 0; i < count; i++)
        general &= cel_overload_arity(&rows[i]) == 1 && rows[i].params[0]->kind == CEL_KIND_LIST;
    Str note = general ? add_general_form(&forms, rows, count) : STR("");
    for (size_t i = 0; !general && i < count; i++) {
        if (rows[i].flags & CEL_HIDDEN)
            continue;
        cel_overload_write(&forms, &rows[i]);
        buf_add_char(&forms, '\n');
    }
    add_entry(page, &(Syntax){.forms = without_packages(page->arena, buf_str(&forms)),
                              .doc = str_concat(page->arena, str_from(rows->doc), note).ptr,
                              .example = rows->example,
                              .since = rows->since});
}

static void add_library(Buf *page, const CelLibrary *library) {
    bool started = false;
    const CelOverload *end = library->overloads + library->count;
    for (const CelOverload *first = library->overloads, *next; first < end; first = next) {
        for (next = first + 1; next < end && strcmp(next->name, first->name) == 0;)
            next++;
        if (!first->doc)
            continue;
        if (!started)
            add_heading(page, library->title, library->intro);
        started = true;
        add_function(page, first, (size_t)(next - first));
    }
}

static bool write_page(Buf *page, Diag *diag) {
    buf_add_cstr(page, introduction);
    add_heading(page, "Operators",
                "Operators are listed from the highest precedence to the lowest.");
    if (!add_syntax(page, operators, COUNT_OF(operators), diag))
        return false;
    add_heading(page, "Macros",
                "`r` is a list or a map. A single variable takes the items of a list or the keys "
                "of a map; two variables take the index and the item, or the key and the value.");
    if (!add_syntax(page, macros, COUNT_OF(macros), diag) || !has_every_macro(page, diag))
        return false;
    for (size_t i = 0; cel_native_libraries[i]; i++)
        add_library(page, cel_native_libraries[i]);
    return !page->arena->exhausted || diag_no_memory(diag);
}

static bool is_current(Buf *page, const char *path, Diag *diag) {
    Str committed;
    if (!file_read(page->arena, str_from(path), &committed, diag))
        return false;
    diag_set_fix(diag, "build the target cel_reference, and run it with its output in that file");
    return str_eq(committed, buf_str(page)) || diag_fail(diag, NO_SPAN, "%s is stale", path);
}

int main(int argc, char **argv) {
    bool checks = argc == 3 && strcmp(argv[1], "--check") == 0;
    if (argc > 1 && !checks) {
        fputs("usage: cel_reference [--check FILE]\n", stderr);
        return 2;
    }
    Arena arena = arena_make(64 * MIB);
    Buf page = buf_in(&arena);
    Diag diag = {0};
    bool ok = write_page(&page, &diag) && (!checks || is_current(&page, argv[2], &diag));
    if (!ok) {
        buf_clear(&page);
        diag_render(&page, &diag, "error");
    }
    if (!ok || !checks)
        fputs(buf_cstr(&page), ok ? stdout : stderr);
    arena_free(&arena);
    return !ok;
}
