// Writes docs/cel-functions.md from the tables that the engine uses.
//
//     cel_reference > docs/cel-functions.md
//     cel_reference --check docs/cel-functions.md
#include "cel/libraries.h"
#include "cel/parser.h"
#include "cel/program.h"
#include "host/files.h"
#include "policy/dialect/gatekeeper/gatekeeper.h"
#include "policy/dialect/kyverno/images/images.h"
#include "policy/dialect/kyverno/kyverno.h"
#include "policy/dialect/kyverno/legacy/legacy.h"
#include "policy/dialect/native/native.h"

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

// The libraries that have nothing but a macro or two.
static const struct {
    const CelLibrary *library;
    Syntax syntax;
} library_macros[] = {
    {&cel_bindings_library,
     {"cel.bind(v, x, e)", "The value of `e`, in which the name `v` stands for `x`. An error in "
      "`x` matters only if `e` reads `v`.", "cel.bind(n, 2 + 1, n * n) == 9"}},
    {&cel_protos_library,
     {"proto.getExt(x, a.b)\nproto.hasExt(x, a.b)", "No value here is a protobuf message, so these "
      "read and test the key `a.b` of a map.", "proto.getExt({'a.b': 1}, a.b) == 1"}},
};
// clang-format on

static const struct {
    const PolicyDialect *dialect;
    const char *title; // NULL if the title of the row before covers this dialect too
} dialects[] = {
    {&native_dialect, "native policies"},
    {&kyverno_dialect, "Kyverno's CEL policies"},
    {&kyverno_images_dialect, NULL},
    {&kyverno_legacy_dialect, "Kyverno's ClusterPolicy and Policy"},
    {&gatekeeper_dialect, "Gatekeeper's templates"},
};

// A library, and the policies whose environments list it.
typedef struct {
    const CelLibrary *library;
    Str users; // empty if all do
} Section;

typedef VEC(Section) Sections;

static const char introduction[] =
    "# CEL functions\n"
    "\n"
    "<!-- Written by tests/tools/cel_reference.c from the tables in src/cel/lib. -->\n"
    "\n"
    "Everything that an expression in a policy can use. Each example is true; try one with\n"
    "`usher eval`, or with `usher eval --dialect kyverno`. In a signature, `A` and `B` stand for\n"
    "any type.\n"
    "\n"
    "**Since** is the Kubernetes release that added a function. An API server accepts it in a new\n"
    "policy one release later, and so does `--kubernetes-version`. The policies of other engines\n"
    "may use every function, whatever its release.\n"
    "\n"
    "## Which policies have which functions\n"
    "\n"
    "Every policy has the operators, the macros and the API server's libraries. The other "
    "sections\n"
    "are only for some policies, and any other policy that calls their functions does not load.\n"
    "Kyverno's CEL policies are the kinds in `policies.kyverno.io`.\n"
    "\n"
    "| Only in | Sections |\n"
    "| --- | --- |\n";

static const char differences[] =
    "Besides what the rows above say:\n"
    "\n"
    "- Every function has a cost, so a result that would be huge is an error of the policy: see\n"
    "  [Limits](limits.md#expressions).\n"
    "- Every kind has `parseServiceAccount` and the macros with two variables.\n"
    "- `json`, `yaml`, `image`, `resource` and `generator` are prefixes, and not variables. A "
    "loop\n"
    "  variable may have such a name, and the functions can still be called inside the loop.\n"
    "- `random` gives the same strings if a review has to be evaluated again. The steps that\n"
    "  `--trace` shows draw strings of their own.\n"
    "- An error from a function may be worded differently.";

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
    buf_printf(page, "\n## %s\n", title);
    if (intro)
        buf_printf(page, "\n%s\n", intro);
}

static void start_table(Buf *page) {
    buf_add_cstr(page, "\n| Form | Gives | Example | Since |\n| --- | --- | --- | --- |\n");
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

static bool holds(Arena *arena, const CelLibrary *extra, const char *example, Diag *diag) {
    const CelLibrary *const libraries[] = {CEL_KUBERNETES_LIBRARIES, extra, NULL};
    Source source = {STR("example"), str_from(example)};
    const CelProgram *program;
    CelEval eval = {arena, NULL, CEL_COST_LIMIT};
    bool ok = cel_compile(arena, &(CelEnv){.libraries = libraries}, &source, &program, diag) &&
              value_is_true(cel_run(program, &eval));
    return ok || diag_fail(diag, NO_SPAN, "this example is not true: %s", example);
}

static bool add_syntax(Buf *page, const CelLibrary *library, const Syntax *entries, size_t count,
                       Diag *diag) {
    start_table(page);
    for (size_t i = 0; i < count; i++) {
        if (!holds(page->arena, library, entries[i].example, diag))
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

// Whether `row` is another overload of the function that starts at `first`, or another spelling.
static bool continues(const CelOverload *first, const CelOverload *row) {
    return strcmp(row->name, first->name) == 0 || (!row->doc && row->run == first->run);
}

static void add_functions(Buf *page, const CelLibrary *library) {
    bool started = false;
    const CelOverload *rows = library->overloads;
    for (size_t first = 0, next; first < library->count; first = next) {
        for (next = first + 1; next < library->count && continues(&rows[first], &rows[next]);)
            next++;
        if (!rows[first].doc)
            continue;
        if (!started)
            start_table(page);
        started = true;
        add_function(page, &rows[first], next - first);
    }
}

static bool add_section(Buf *page, const Section *section, Diag *diag) {
    const CelLibrary *library = section->library;
    add_heading(page, library->title, NULL);
    if (section->users.len)
        buf_printf(page, "\nOnly in %.*s.\n", STR_ARG(section->users));
    if (library->intro)
        buf_printf(page, "\n%s\n", library->intro);
    add_functions(page, library);
    for (size_t i = 0; i < COUNT_OF(library_macros); i++)
        if (library_macros[i].library == library)
            return add_syntax(page, library, &library_macros[i].syntax, 1, diag);
    return true;
}

// NULL for a binding or an exception.
static const CelLibrary *const *libraries_of(const PolicyDocumentType *type) {
    return type->is_binding || type->is_exception ? NULL
                                                  : type->dialect->environment(type)->libraries;
}

// Appends the dialect's kinds that have the library, and returns whether all do.
static bool add_kinds(Arena *arena, const PolicyDialect *dialect, const CelLibrary *library,
                      StrVec *kinds) {
    bool is_in_all = true;
    for (size_t t = 0; t < dialect->type_count; t++) {
        const CelLibrary *const *libraries = libraries_of(&dialect->types[t]);
        if (libraries)
            is_in_all &= cel_library_is_listed(libraries, library) &&
                         VEC_PUSH(arena, kinds, str_from(dialect->types[t].name));
    }
    return is_in_all;
}

// Gives a title if all of its kinds have the library, and otherwise names those kinds that do.
static Str find_users(Arena *arena, const CelLibrary *library) {
    StrVec users = {0};
    bool is_everywhere = true;
    for (size_t d = 0; d < COUNT_OF(dialects);) {
        const char *title = dialects[d].title;
        StrVec kinds = {0};
        bool is_in_all = true;
        do
            is_in_all &= add_kinds(arena, dialects[d++].dialect, library, &kinds);
        while (d < COUNT_OF(dialects) && !dialects[d].title);
        is_everywhere &= is_in_all;
        if (kinds.len > 0)
            (void)VEC_PUSH(arena, &users,
                           is_in_all ? str_from(title) : str_join(arena, &kinds, ", "));
    }
    return is_everywhere ? STR("") : str_join(arena, &users, ", and ");
}

// A library of operators has nothing to show.
static bool is_described(const CelLibrary *library) {
    bool has_text = library->intro || library->count == 0;
    for (size_t i = 0; i < library->count; i++)
        has_text |= library->overloads[i].doc != NULL;
    return has_text;
}

static void add_sections_of(Arena *arena, const CelLibrary *const *libraries, Sections *sections) {
    for (; libraries && *libraries; libraries++) {
        bool is_new = true;
        for (size_t i = 0; i < sections->len; i++)
            is_new &= sections->items[i].library != *libraries;
        if (is_new && is_described(*libraries))
            (void)VEC_PUSH(arena, sections, (Section){*libraries, find_users(arena, *libraries)});
    }
}

static bool find_sections(Arena *arena, Sections *out, Diag *diag) {
    for (size_t d = 0; policy_dialects[d]; d++) {
        const PolicyDialect *dialect = policy_dialects[d];
        if (d == COUNT_OF(dialects) || dialects[d].dialect != dialect)
            return diag_fail(diag, NO_SPAN, "a dialect of %s has no title", dialect->engine);
        for (size_t t = 0; t < dialect->type_count; t++)
            add_sections_of(arena, libraries_of(&dialect->types[t]), out);
    }
    return true;
}

// The anchor is made as GitHub makes it.
static void add_link(Buf *page, const char *title) {
    buf_printf(page, "[%s](#", title);
    for (const char *c = title; *c; c++)
        if (char_is_alpha(*c) || char_is_digit(*c) || *c == ' ')
            buf_add_char(page, (char)(*c == ' ' ? '-' : char_lower(*c)));
    buf_add_char(page, ')');
}

// One row for each set of users, with all of its sections.
static void add_overview(Buf *page, const Sections *sections) {
    StrVec shown = {0};
    for (size_t i = 0; i < sections->len; i++) {
        Str users = sections->items[i].users;
        if (users.len == 0 || str_vec_has(&shown, users) || !VEC_PUSH(page->arena, &shown, users))
            continue;
        buf_printf(page, "| %.*s | ", STR_ARG(users));
        for (size_t j = i; j < sections->len; j++) {
            if (!str_eq(sections->items[j].users, users))
                continue;
            buf_add_cstr(page, j > i ? ", " : "");
            add_link(page, sections->items[j].library->title);
        }
        buf_add_cstr(page, " |\n");
    }
}

static bool write_page(Buf *page, Diag *diag) {
    Sections sections = {0};
    if (!find_sections(page->arena, &sections, diag))
        return false;
    buf_add_cstr(page, introduction);
    add_overview(page, &sections);
    add_heading(page, "Operators",
                "Operators are listed from the highest precedence to the lowest.");
    if (!add_syntax(page, NULL, operators, COUNT_OF(operators), diag))
        return false;
    add_heading(page, "Macros",
                "`r` is a list or a map. A single variable takes the items of a list or the keys "
                "of a map; two variables take the index and the item, or the key and the value.");
    if (!add_syntax(page, NULL, macros, COUNT_OF(macros), diag) || !has_every_macro(page, diag))
        return false;
    for (size_t i = 0; i < sections.len; i++)
        if (!add_section(page, &sections.items[i], diag))
            return false;
    add_heading(page, "Differences from Kyverno", differences);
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
