#include "data/scalar/names.h"

#define LABEL_MAX_LENGTH 63
#define SUBDOMAIN_MAX_LENGTH 253

#define LABEL_TOO_LONG "must be no more than 63 characters"
#define SUBDOMAIN_TOO_LONG "must be no more than 253 characters"

#define ALPHANUMERIC_ENDS "and must start and end with an alphanumeric character"
#define LABEL_PATTERN "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
#define WORD_PATTERN "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]"

// These messages are the API server's, including their doubled spaces.
#define BAD_LABEL                                                                                  \
    "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or "            \
    "'-', " ALPHANUMERIC_ENDS " (e.g. 'my-name',  or '123-abc', regex used for validation is "     \
    "'" LABEL_PATTERN "')"
#define BAD_SUBDOMAIN                                                                              \
    "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or "   \
    "'.', " ALPHANUMERIC_ENDS " (e.g. 'example.com', regex used for validation is "                \
    "'" LABEL_PATTERN "(\\." LABEL_PATTERN ")*')"
#define BAD_1035_LABEL                                                                             \
    "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an "   \
    "alphabetic character, and end with an alphanumeric character (e.g. 'my-name',  or "           \
    "'abc-123', regex used for validation is '[a-z]([-a-z0-9]*[a-z0-9])?')"
#define BAD_WORD                                                                                   \
    "must consist of alphanumeric characters, '-', '_' or '.', " ALPHANUMERIC_ENDS                 \
    " (e.g. 'MyName',  or 'my.name',  or '123-abc', regex used for validation is '" WORD_PATTERN   \
    "')"
#define BAD_VALUE                                                                                  \
    "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or "    \
    "'.', " ALPHANUMERIC_ENDS " (e.g. 'MyValue',  or 'my_value',  or '12345', regex used for "     \
    "validation is '(" WORD_PATTERN ")?')"

static bool is_label(Str s) {
    for (size_t i = 0; i < s.len; i++) {
        char c = s.ptr[i];
        bool inside = i > 0 && i + 1 < s.len;
        if (!(c >= 'a' && c <= 'z') && !char_is_digit(c) && !(inside && c == '-'))
            return false;
    }
    return s.len > 0;
}

static bool is_subdomain(Str s) {
    Str label;
    while (str_cut(s, '.', &label, &s))
        if (!is_label(label))
            return false;
    return is_label(label);
}

// The name part of a key, or a label value that is not empty.
static bool is_word(Str s) {
    for (size_t i = 0; i < s.len; i++) {
        char c = s.ptr[i];
        bool joins = i > 0 && i + 1 < s.len && (c == '-' || c == '_' || c == '.');
        if (!char_is_alpha(c) && !char_is_digit(c) && !joins)
            return false;
    }
    return s.len > 0;
}

static void note(NameProblems *problems, bool applies, const char *message) {
    if (applies)
        problems->messages[problems->count++] = message;
}

static void check_qualified(NameProblems *problems, Str key) {
    Str prefix, name;
    if (!str_cut(key, '/', &prefix, &name)) {
        name = key;
    } else if (str_find_char(name, '/') != STR_NPOS) {
        note(problems, true,
             "a qualified name " BAD_WORD
             " with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')");
        return;
    } else {
        note(problems, prefix.len == 0, "prefix part must be non-empty");
        note(problems, prefix.len > SUBDOMAIN_MAX_LENGTH, "prefix part " SUBDOMAIN_TOO_LONG);
        note(problems, prefix.len > 0 && !is_subdomain(prefix), "prefix part " BAD_SUBDOMAIN);
    }
    note(problems, name.len == 0, "name part must be non-empty");
    note(problems, name.len > LABEL_MAX_LENGTH, "name part " LABEL_TOO_LONG);
    note(problems, !is_word(name), "name part " BAD_WORD);
}

NameProblems names_check(NameRule rule, Str name) {
    NameProblems problems = {0};
    switch (rule) {
    case NAME_DNS_LABEL:
        note(&problems, name.len > LABEL_MAX_LENGTH, LABEL_TOO_LONG);
        if (!is_label(name))
            note(&problems, true, is_subdomain(name) ? "must not contain dots" : BAD_LABEL);
        break;
    case NAME_DNS_SUBDOMAIN:
        note(&problems, name.len > SUBDOMAIN_MAX_LENGTH, SUBDOMAIN_TOO_LONG);
        note(&problems, !is_subdomain(name), BAD_SUBDOMAIN);
        break;
    case NAME_DNS_1035_LABEL:
        note(&problems, name.len > LABEL_MAX_LENGTH, LABEL_TOO_LONG);
        note(&problems, !is_label(name) || char_is_digit(name.ptr[0]), BAD_1035_LABEL);
        break;
    case NAME_QUALIFIED:
        check_qualified(&problems, name);
        break;
    case NAME_LABEL_VALUE:
        note(&problems, name.len > LABEL_MAX_LENGTH, LABEL_TOO_LONG);
        note(&problems, name.len > 0 && !is_word(name), BAD_VALUE);
        break;
    }
    return problems;
}
