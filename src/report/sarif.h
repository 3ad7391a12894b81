// report/sarif.h: writes SARIF 2.1.0. The results come before the tool that lists their rules, so
// that they need not be kept.
#pragma once

#include "base/buf.h"
#include "data/build.h"

// Printed first.
#define SARIF_OPENING                                                                              \
    "{\"$schema\": \"https://json.schemastore.org/sarif-2.1.0.json\", \"version\": \"2.1.0\", "    \
    "\"runs\": [{\"columnKind\": \"unicodeCodePoints\", \"results\": ["

// A policy is a rule. So are these, which no policy can be called.
#define SARIF_RULE_ERROR "usher/error"
#define SARIF_RULE_WARNING "usher/warning"
#define SARIF_RULE_ADMISSION "usher/admission"

// Start from {0}.
typedef struct {
    MapBuilder rules; // from an id to its place
    size_t written;
} Sarif;

// What is empty or zero is left out.
typedef struct {
    Str rule;
    const char *level; // "error", "warning" or "note"
    Str message, fix;
    Str subject; // the object, as "Pod shop/web"; it also leads the message
    Str file;
    size_t line, column;
} SarifEntry;

// `arena` keeps the rules, and is the same for all calls.
void sarif_add(Sarif *sarif, Arena *arena, Arena *scratch, SarifEntry entry, Buf *out);

// `properties` of the run may be absent.
void sarif_finish(const Sarif *sarif, Arena *arena, bool is_successful, Value properties, Buf *out);
