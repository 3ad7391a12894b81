#include "cel/lib/regex_classes.h"

#include "cel/lib/regex_engine.h"

#include <stdio.h>

#define MAX_NAME 32
#define PROBE_BUDGET MIB

// Each general category, then its long names.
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

#define VISIBLE "\\pL\\pM\\pN\\pP\\pS\\pZ"

// Classes that RE2 lacks or defines otherwise: what goes between brackets for the class, and for
// its opposite. RE2's C leaves out the unassigned code points, which matters only outside brackets.
static const struct {
    const char *name, *members, *others;
} compounds[] = {
    {"Ascii", "[:ascii:]", "[:^ascii:]"},  {"Assigned", VISIBLE "\\pC", NULL},
    {"Cn", NULL, VISIBLE "\\pC"},          {"C", NULL, VISIBLE},
    {"Lc", "\\p{Lu}\\p{Ll}\\p{Lt}", NULL},
};

static bool has_word(const char *words, Str wanted, bool (*equal)(Str, Str)) {
    Str rest = str_from(words);
    for (Str word; str_next_part(&rest, ' ', &word);)
        if (equal(word, wanted))
            return true;
    return false;
}

bool regex_is_posix_class(Str name) {
    return has_word("alnum alpha ascii blank cntrl digit graph lower print punct space upper word "
                    "xdigit",
                    name, str_eq);
}

// Go ignores case, spaces, hyphens and underscores. Empty unless that leaves a short word.
static Str fold_name(Str name, char room[MAX_NAME]) {
    size_t len = 0;
    for (size_t i = 0; i < name.len; i++) {
        char c = name.ptr[i];
        if (c == ' ' || c == '-' || c == '_')
            continue;
        if (!char_is_alpha(c) || len == MAX_NAME)
            return STR("");
        room[len] = (char)(char_lower(c) - (len == 0 ? 'a' - 'A' : 0));
        len++;
    }
    return (Str){room, len};
}

// Replaces a long name by the short one.
static bool find_category(Str *name) {
    for (size_t i = 0; i < COUNT_OF(categories); i++) {
        if (has_word(categories[i], *name, str_eq_nocase)) {
            *name = (Str){categories[i], strcspn(categories[i], " ")};
            return true;
        }
    }
    return false;
}

static bool engine_knows(Str name) {
    char pattern[MAX_NAME + sizeof "\\p{}"];
    int len = snprintf(pattern, sizeof pattern, "\\p{%.*s}", STR_ARG(name));
    Regex *probe = regex_compile(pattern, (size_t)len, PROBE_BUDGET, false);
    bool known = probe != NULL;
    regex_free(probe);
    return known;
}

RegexClassResult regex_add_unicode_class(Buf *out, Str name, bool negated, bool in_brackets) {
    char room[MAX_NAME];
    name = fold_name(name, room);
    bool is_category = find_category(&name);
    for (size_t i = 0; i < COUNT_OF(compounds); i++) {
        if (!str_is(name, compounds[i].name))
            continue;
        const char *wanted = negated ? compounds[i].others : compounds[i].members;
        const char *unwanted = negated ? compounds[i].members : compounds[i].others;
        if (!in_brackets)
            buf_printf(out, "[%s%s]", wanted ? "" : "^", wanted ? wanted : unwanted);
        else if (wanted || str_is(name, "C"))
            buf_add_cstr(out, wanted ? wanted : "\\pC");
        else
            return REGEX_CLASS_NOT_IN_BRACKETS;
        return REGEX_CLASS_ADDED;
    }
    if (!is_category && !engine_knows(name))
        return REGEX_CLASS_UNKNOWN;
    buf_printf(out, "\\%c{%.*s}", negated ? 'P' : 'p', STR_ARG(name));
    return REGEX_CLASS_ADDED;
}
