// cli/command.h: a command is a table of flags and a function. Parsing, --help, the man page and
// completion read the same table. cli/commands.c lists the commands.
//
// Shell completion of a value or an operand follows from its placeholder: FILE, PATH, FOLDER, PACK,
// or choices like "a|b".
#pragma once

#include "base/diag.h"
#include "data/scalar/names.h"

typedef enum {
    EXIT_OK = 0,
    EXIT_FINDINGS = 1, // a denial, a failed test or an error finding
    EXIT_ERROR = 2,    // could not do the job; outranks EXIT_FINDINGS
} ExitStatus;

typedef struct {
    const char *name;       // without the dashes; NULL ends a table
    char letter;            // the short form, or 0
    const char *value_name; // "PATH"; NULL for a switch
    const char *help;
    bool repeats;
} Flag;

typedef struct {
    const char *title;
    const Flag *flags; // NULL ends a list of groups
} FlagGroup;

typedef struct {
    Str name, value;
} GivenFlag;

// All its strings are also NUL-terminated.
typedef struct {
    Arena *arena; // lasts as long as the command
    StrVec operands;
    VEC(GivenFlag) flags;
} Args;

typedef struct {
    const char *name;        // "serve", or "pack show"
    const char *operands;    // "FILE...", or NULL if it takes none
    const char *summary;     // one line
    const char *description; // paragraphs for --help
    const char *examples;    // lines for --help
    const FlagGroup *groups;
    ExitStatus (*run)(const Args *args);
} Command;

// These take a flag's long name.
bool args_has(const Args *args, const char *name);
Str args_text(const Args *args, const char *name, const char *fallback);
StrVec args_all(const Args *args, const char *name);

// These leave *inout alone if the flag was not given. A size is bytes, or has a unit: "32Mi".
// A duration has a unit: "500ms", "90s", "2m".
MUST_USE bool args_int(const Args *args, const char *name, int64_t min, int64_t max, int64_t *inout,
                       Diag *diag);
MUST_USE bool args_size(const Args *args, const char *name, size_t *inout, Diag *diag);
MUST_USE bool args_millis(const Args *args, const char *name, uint64_t *inout, Diag *diag);

// `choices` ends with NULL; *inout is an index into it.
MUST_USE bool args_choice(const Args *args, const char *name, const char *const *choices,
                          size_t *inout, Diag *diag);

// Fails if a value of the flag is not a valid name. That includes the empty value, so that
// `-n "$UNSET"` cannot be taken for a flag that was left out.
MUST_USE bool args_check_names(const Args *args, const char *name, NameRule rule, Diag *diag);

// These print on standard error. command_fail also gives EXIT_ERROR, for the command to return.
void command_warn(const Diag *diag);
void command_warn_all(const DiagVec *warnings);
void command_print_error(const Diag *diag);
ExitStatus command_fail(const Diag *diag);

// Writes a result to standard output. Fails if `text` is incomplete or cannot be written.
MUST_USE bool command_print(const Buf *text, Diag *diag);
