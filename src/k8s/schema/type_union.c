#include "k8s/schema/type_union.h"

#include "base/suggest.h"
#include "k8s/schema/type.h"

// An outline with more choices is taken as unknown, which bounds the work of joining two.
#define MAX_CHOICES 128
// How far below the place where it was sought a misplaced field is looked for.
#define MAX_MISPLACED_DEPTH 4
#define MAX_NAMED_KINDS 3

struct TypeUnionMember {
    const SchemaType *type;
    size_t lists; // that an expression has built around it
    Str kind;     // of the object that it is in
    const TypeUnionMember *parent;
    Str step; // from the parent; empty for an item or an entry
};

typedef VEC(TypeUnionMember) ChoiceVec;

TypeUnion type_union_unknown(void) {
    static const TypeUnionMember anything = {&type_deduced};
    return (TypeUnion){&anything, 1};
}

static void add_choice(Arena *arena, ChoiceVec *vec, TypeUnionMember choice) {
    for (size_t i = 0; i < vec->len; i++) {
        const TypeUnionMember *had = &vec->items[i];
        if (had->type == choice.type && had->lists == choice.lists &&
            str_eq(had->kind, choice.kind))
            return;
    }
    if (choice.type)
        (void)VEC_PUSH(arena, vec, choice); // the arena remembers a failure
}

static TypeUnion finish(const ChoiceVec *vec) {
    return vec->len > MAX_CHOICES ? type_union_unknown() : (TypeUnion){vec->items, vec->len};
}

TypeUnion type_union_of_kind(Arena *arena, Str kind, const Schema *schema) {
    ChoiceVec vec = {0};
    add_choice(arena, &vec, (TypeUnionMember){schema->root, .kind = kind});
    return finish(&vec);
}

TypeUnion type_union_join(Arena *arena, TypeUnion a, TypeUnion b) {
    if (a.count == 0 || b.count == 0)
        return a.count ? a : b;
    ChoiceVec vec = {0};
    for (size_t i = 0; i < a.count + b.count; i++)
        add_choice(arena, &vec, i < a.count ? a.choices[i] : b.choices[i - a.count]);
    return finish(&vec);
}

TypeUnion type_union_list_of(Arena *arena, TypeUnion item) {
    ChoiceVec vec = {0};
    for (size_t i = 0; i < item.count; i++) {
        TypeUnionMember choice = item.choices[i];
        choice.lists++;
        add_choice(arena, &vec, choice);
    }
    return finish(&vec);
}

// ---- Parts ----

static TypeUnionMember part_of(const TypeUnionMember *holder, const SchemaType *type, Str step) {
    return (TypeUnionMember){type, 0, holder->kind, holder, step};
}

TypeUnion type_union_field(Arena *arena, TypeUnion holder, Str name) {
    ChoiceVec vec = {0};
    for (size_t i = 0; i < holder.count; i++) {
        const TypeUnionMember *choice = &holder.choices[i];
        if (choice->lists == 0)
            add_choice(arena, &vec, part_of(choice, type_of_member(choice->type, name), name));
    }
    return finish(&vec);
}

TypeUnion type_union_items(Arena *arena, TypeUnion list) {
    ChoiceVec vec = {0};
    for (size_t i = 0; i < list.count; i++) {
        TypeUnionMember item = list.choices[i];
        if (item.lists > 0)
            item.lists--;
        else
            item = part_of(&list.choices[i], item.type->items, STR(""));
        add_choice(arena, &vec, item);
    }
    return finish(&vec);
}

TypeUnion type_union_entries(Arena *arena, TypeUnion holder) {
    ChoiceVec vec = {0};
    for (size_t i = 0; i < holder.count; i++) {
        const TypeUnionMember *choice = &holder.choices[i];
        const SchemaType *type = choice->type->field_count ? &type_deduced : choice->type->others;
        if (choice->lists == 0)
            add_choice(arena, &vec, part_of(choice, type, STR("")));
    }
    return type_union_join(arena, type_union_items(arena, holder), finish(&vec));
}

// ---- Describing ----

// Without recursion: variables can make a path of any length.
static Str path_of(Arena *arena, const TypeUnionMember *choice) {
    StrVec steps = {0};
    while (choice->parent && VEC_PUSH(arena, &steps, choice->step))
        choice = choice->parent;
    Buf path = buf_in(arena);
    for (size_t i = steps.len; i > 0; i--) {
        Str step = steps.items[i - 1];
        buf_add_cstr(&path, step.len == 0 ? "[]" : path.len ? "." : "");
        buf_add(&path, step);
    }
    return buf_str(&path);
}

// "Pod has", "Pod and Job have", "Pod, Job, CronJob and 2 more kinds have".
static Str owners_of(Arena *arena, TypeUnion outline) {
    StrVec kinds = {0};
    for (size_t i = 0; i < outline.count; i++)
        if (outline.choices[i].kind.len > 0 && !str_vec_has(&kinds, outline.choices[i].kind))
            (void)VEC_PUSH(arena, &kinds, outline.choices[i].kind);
    Buf text = buf_in(arena);
    size_t named = kinds.len > MAX_NAMED_KINDS + 1 ? MAX_NAMED_KINDS : kinds.len;
    for (size_t i = 0; i < named; i++) {
        buf_add_cstr(&text, i == 0 ? "" : i + 1 == kinds.len ? " and " : ", ");
        buf_add(&text, kinds.items[i]);
    }
    if (named < kinds.len)
        buf_printf(&text, " and %zu more kinds", kinds.len - named);
    buf_add_cstr(&text, kinds.len == 0 ? "the schema has" : kinds.len == 1 ? " has" : " have");
    return buf_str(&text);
}

// The path to a field called `name` that is exactly `depth` objects further down, or empty.
static Str find_below(Arena *arena, const SchemaType *type, Str name, size_t depth) {
    if (depth == 0)
        return type_field(type, name) ? name : STR("");
    for (size_t i = 0; i < type->field_count; i++) {
        Str rest = find_below(arena, type->fields[i].type, name, depth - 1);
        if (rest.len > 0)
            return str_format(arena, "%.*s.%.*s", STR_ARG(type->fields[i].name), STR_ARG(rest));
    }
    return STR("");
}

static void suggest_field(Arena *arena, TypeUnion holder, Str name, Diag *diag) {
    Suggestion nearest = {.wrong = name};
    for (size_t i = 0; i < holder.count; i++)
        for (size_t j = 0; j < holder.choices[i].type->field_count; j++)
            suggest_offer(&nearest, holder.choices[i].type->fields[j].name);
    // The very name in another place is likelier than a name that is only somewhat like it.
    bool is_close = nearest.best.len > 0 && nearest.distance <= 1;
    for (size_t depth = 1; depth <= MAX_MISPLACED_DEPTH && !is_close; depth++) {
        for (size_t i = 0; i < holder.count && !is_close; i++) {
            Str path = find_below(arena, holder.choices[i].type, name, depth);
            is_close = path.len > 0;
            nearest.best = is_close ? path : nearest.best;
        }
    }
    suggest_as_fix(&nearest, diag);
}

void type_union_describe_missing(Arena *arena, TypeUnion holder, Str name, Diag *diag) {
    // A choice that has some fields is the likeliest to have been meant.
    const TypeUnionMember *first = &holder.choices[0];
    for (size_t i = holder.count; i > 0; i--)
        if (holder.choices[i - 1].lists == 0 && holder.choices[i - 1].type->field_count > 0)
            first = &holder.choices[i - 1];
    Str path = path_of(arena, first), owners = owners_of(arena, holder);
    if (first->lists > 0)
        diag_set(diag, diag->span, "a list has no field '%.*s'", STR_ARG(name));
    else
        diag_set(diag, diag->span, "%.*s no field '%.*s%s%.*s'", STR_ARG(owners), STR_ARG(path),
                 path.len ? "." : "", STR_ARG(name));
    if (first->lists > 0 || first->type->shape == SHAPE_LIST)
        diag_set_fix(diag, "what stands before '%.*s' is a list: go through its items, or pick one",
                     STR_ARG(name));
    else if (first->type->shape != SHAPE_OBJECT && first->step.len > 0 &&
             first->parent->type->others)
        diag_set_fix(diag,
                     "write a key that has dots as ['a.b'], and in a patch's path '/' as '~1'");
    else
        suggest_field(arena, holder, name, diag);
}
