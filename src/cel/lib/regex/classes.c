#include "cel/lib/regex/classes.h"

#include "cel/lib/regex/engine.h"

#include <stdio.h>

#define MAX_NAME 32
#define CLASS_TEST_BUDGET MIB

// Each Unicode general category: its short name, followed by its long names.
static const char *const categories[] = {
    "C other",
    "Cc control cntrl",
    "Cf format",
    "Cn unassigned",
    "Co privateuse",
    "Cs surrogate",
    "L letter",
    "Lc casedletter",
    "Ll lowercaseletter",
    "Lm modifierletter",
    "Lo otherletter",
    "Lt titlecaseletter",
    "Lu uppercaseletter",
    "M mark combiningmark",
    "Mc spacingmark",
    "Me enclosingmark",
    "Mn nonspacingmark",
    "N number",
    "Nd decimalnumber digit",
    "Nl letternumber",
    "No othernumber",
    "P punctuation punct",
    "Pc connectorpunctuation",
    "Pd dashpunctuation",
    "Pe closepunctuation",
    "Pf finalpunctuation",
    "Pi initialpunctuation",
    "Po otherpunctuation",
    "Ps openpunctuation",
    "S symbol",
    "Sc currencysymbol",
    "Sk modifiersymbol",
    "Sm mathsymbol",
    "So othersymbol",
    "Z separator",
    "Zl lineseparator",
    "Zp paragraphseparator",
    "Zs spaceseparator",
};

#define CASED "\\p{Lu}\\p{Ll}\\p{Lt}"
#define UNCASED "\\p{Lm}\\p{Lo}\\pM\\pN\\pP\\pS\\pZ"

// Classes that RE2 lacks or defines differently from Go. RE2 has no name for the unassigned code
// points, so a class that includes them is written as the negation of its complement. That is
// impossible inside brackets, where the unassigned code points are left out.
typedef struct {
    const char *assigned; // what goes between brackets for the assigned members
    bool has_unassigned;
} Members;

static const struct {
    const char *name;
    Members inside, outside;
} compounds[] = {
    {"Ascii", {"[:ascii:]"}, {"[:^ascii:]"}},
    {"Assigned", {CASED UNCASED "\\pC"}, {"\\P{Any}", true}},
    {"Cn", {"\\P{Any}", true}, {CASED UNCASED "\\pC"}},
    {"C", {"\\pC", true}, {CASED UNCASED}},
    {"Lc", {CASED}, {UNCASED "\\pC", true}},
};

bool regex_is_posix_class(Str name) {
    return str_is_one_of(
        name,
        "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit");
}

// Normalises a class name as Go does, ignoring case, spaces, hyphens and underscores. Returns the
// empty string unless the result is at most MAX_NAME letters.
static Str fold_name(Str name, char buffer[MAX_NAME]) {
    size_t len = 0;
    for (size_t i = 0; i < name.len; i++) {
        char c = name.ptr[i];
        if (c == ' ' || c == '-' || c == '_')
            continue;
        if (!char_is_alpha(c) || len == MAX_NAME)
            return STR("");
        buffer[len] = (char)(char_lower(c) - (len == 0 ? 'a' - 'A' : 0));
        len++;
    }
    return (Str){buffer, len};
}

// Whether *name is a general category. If so, sets *name to the category's short name.
static bool find_category(Str *name) {
    for (size_t i = 0; i < COUNT_OF(categories); i++) {
        for (Str rest = str_from(categories[i]), word; str_next_part(&rest, ' ', &word);) {
            if (str_eq_nocase(word, *name)) {
                *name = (Str){categories[i], strcspn(categories[i], " ")};
                return true;
            }
        }
    }
    return false;
}

static bool engine_knows(Str name) {
    char pattern[MAX_NAME + sizeof "\\p{}"];
    int len = snprintf(pattern, sizeof pattern, "\\p{%.*s}", STR_ARG(name));
    Regex *regex = regex_compile(pattern, (size_t)len, CLASS_TEST_BUDGET, false, false);
    bool known = regex != NULL;
    regex_free(regex);
    return known;
}

static void add_compound(Buf *out, Members wanted, Members others, bool in_brackets) {
    if (in_brackets)
        buf_add_cstr(out, wanted.assigned);
    else if (wanted.has_unassigned)
        buf_printf(out, "[^%s]", others.assigned);
    else
        buf_printf(out, "[%s]", wanted.assigned);
}

bool regex_add_unicode_class(Buf *out, Str name, bool negated, bool in_brackets) {
    char buffer[MAX_NAME];
    name = fold_name(name, buffer);
    bool is_category = find_category(&name);
    for (size_t i = 0; i < COUNT_OF(compounds); i++) {
        if (str_is(name, compounds[i].name)) {
            Members inside = compounds[i].inside, outside = compounds[i].outside;
            add_compound(out, negated ? outside : inside, negated ? inside : outside, in_brackets);
            return true;
        }
    }
    buf_printf(out, "\\%c{%.*s}", negated ? 'P' : 'p', STR_ARG(name));
    return is_category || engine_knows(name);
}
