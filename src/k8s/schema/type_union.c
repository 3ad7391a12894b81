#include "k8s/schema/type_union.h"

#include "base/suggest.h"
#include "k8s/schema/type.h"

// A union with more members is taken as unknown, which bounds the work of joining two.
#define MAX_MEMBERS 128
// How many levels further down a missing field is looked for, to suggest its real path.
#define MAX_MISPLACED_DEPTH 4
#define MAX_NAMED_KINDS 3

struct TypeUnionMember {
    const SchemaType *type;
    size_t lists; // how many lists an expression has built around the type
    Str kind;     // of the object that the type is part of
    const TypeUnionMember *parent;
    Str step; // the field's name in the parent; empty for an item or an entry
};

typedef VEC(TypeUnionMember) TypeUnionMemberVec;

TypeUnion type_union_unknown(void) {
    static const TypeUnionMember anything = {&type_deduced};
    return (TypeUnion){&anything, 1};
}

static void add_member(Arena *arena, TypeUnionMemberVec *vec, TypeUnionMember member) {
    for (size_t i = 0; i < vec->len; i++) {
        const TypeUnionMember *had = &vec->items[i];
        if (had->type == member.type && had->lists == member.lists &&
            str_eq(had->kind, member.kind))
            return;
    }
    if (member.type)
        (void)VEC_PUSH(arena, vec, member); // the arena remembers a failure
}

static TypeUnion finish(const TypeUnionMemberVec *vec) {
    return vec->len > MAX_MEMBERS ? type_union_unknown() : (TypeUnion){vec->items, vec->len};
}

TypeUnion type_union_of_kind(Arena *arena, Str kind, const Schema *schema) {
    TypeUnionMemberVec vec = {0};
    add_member(arena, &vec, (TypeUnionMember){schema->root, .kind = kind});
    return finish(&vec);
}

TypeUnion type_union_join(Arena *arena, TypeUnion a, TypeUnion b) {
    if (a.count == 0 || b.count == 0)
        return a.count ? a : b;
    TypeUnionMemberVec vec = {0};
    for (size_t i = 0; i < a.count + b.count; i++)
        add_member(arena, &vec, i < a.count ? a.members[i] : b.members[i - a.count]);
    return finish(&vec);
}

TypeUnion type_union_list_of(Arena *arena, TypeUnion item) {
    TypeUnionMemberVec vec = {0};
    for (size_t i = 0; i < item.count; i++) {
        TypeUnionMember member = item.members[i];
        member.lists++;
        add_member(arena, &vec, member);
    }
    return finish(&vec);
}

// ---- Parts ----

static TypeUnionMember part_of(const TypeUnionMember *holder, const SchemaType *type, Str step) {
    return (TypeUnionMember){
        .type = type, .lists = 0, .kind = holder->kind, .parent = holder, .step = step};
}

TypeUnion type_union_field(Arena *arena, TypeUnion holder, Str name) {
    TypeUnionMemberVec vec = {0};
    for (size_t i = 0; i < holder.count; i++) {
        const TypeUnionMember *member = &holder.members[i];
        if (member->lists == 0)
            add_member(arena, &vec, part_of(member, type_of_member(member->type, name), name));
    }
    return finish(&vec);
}

TypeUnion type_union_items(Arena *arena, TypeUnion list) {
    TypeUnionMemberVec vec = {0};
    for (size_t i = 0; i < list.count; i++) {
        TypeUnionMember item = list.members[i];
        if (item.lists > 0)
            item.lists--;
        else
            item = part_of(&list.members[i], item.type->items, STR(""));
        add_member(arena, &vec, item);
    }
    return finish(&vec);
}

TypeUnion type_union_entries(Arena *arena, TypeUnion holder) {
    TypeUnionMemberVec vec = {0};
    for (size_t i = 0; i < holder.count; i++) {
        const TypeUnionMember *member = &holder.members[i];
        const SchemaType *type = member->type->field_count ? &type_deduced : member->type->others;
        if (member->lists == 0)
            add_member(arena, &vec, part_of(member, type, STR("")));
    }
    return type_union_join(arena, type_union_items(arena, holder), finish(&vec));
}

// ---- Describing ----

// This does not recurse, because variables can make a path of any length.
static Str path_of(Arena *arena, const TypeUnionMember *member) {
    StrVec steps = {0};
    while (member->parent && VEC_PUSH(arena, &steps, member->step))
        member = member->parent;
    Buf path = buf_in(arena);
    for (size_t i = steps.len; i > 0; i--) {
        Str step = steps.items[i - 1];
        buf_add_cstr(&path, step.len == 0 ? "[]" : path.len ? "." : "");
        buf_add(&path, step);
    }
    return buf_str(&path);
}

// "Pod has", "Pod and Job have", "Pod, Job, CronJob and 2 more kinds have".
static Str owners_of(Arena *arena, TypeUnion types) {
    StrVec kinds = {0};
    for (size_t i = 0; i < types.count; i++)
        if (types.members[i].kind.len > 0 && !str_vec_has(&kinds, types.members[i].kind))
            (void)VEC_PUSH(arena, &kinds, types.members[i].kind);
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
        for (size_t j = 0; j < holder.members[i].type->field_count; j++)
            suggest_offer(&nearest, holder.members[i].type->fields[j].name);
    // The same name at another level is a likelier fix than a name that is only somewhat similar.
    bool is_close = nearest.best.len > 0 && nearest.distance <= 1;
    for (size_t depth = 1; depth <= MAX_MISPLACED_DEPTH && !is_close; depth++) {
        for (size_t i = 0; i < holder.count && !is_close; i++) {
            Str path = find_below(arena, holder.members[i].type, name, depth);
            is_close = path.len > 0;
            nearest.best = is_close ? path : nearest.best;
        }
    }
    suggest_as_fix(&nearest, diag);
}

void type_union_describe_missing(Arena *arena, TypeUnion holder, Str name, Diag *diag) {
    // A member that has some fields is the likeliest to have been meant.
    const TypeUnionMember *first = &holder.members[0];
    for (size_t i = holder.count; i > 0; i--)
        if (holder.members[i - 1].lists == 0 && holder.members[i - 1].type->field_count > 0)
            first = &holder.members[i - 1];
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
