#include "report/trace_text.h"

#include "base/utf8.h"
#include "data/multimap.h"

#define INDENT 2
// The most policies, or changed paths, that one line names. If more policies than this passed, they
// also share one line.
#define MAX_NAMES 6

static void add_field(Buf *out, const char *before, Value holder, const char *key) {
    Value text = value_field(holder, key);
    if (!value_exists(text))
        return;
    buf_add_cstr(out, before);
    utf8_add_printable(out, value_str(text));
}

static void end_with_source(Buf *out, Value holder) {
    add_field(out, "  (", holder, "source");
    buf_add_cstr(out, value_exists(value_field(holder, "source")) ? ")\n" : "\n");
}

static void add_line(Buf *out, size_t indent, const char *label, Value holder, const char *key) {
    if (!value_exists(value_field(holder, key)))
        return;
    buf_add_repeat(out, ' ', indent);
    add_field(out, label, holder, key);
    buf_add_char(out, '\n');
}

static void add_names(Buf *out, const Value *names, size_t count) {
    for (size_t i = 0; i < size_min(count, MAX_NAMES); i++) {
        buf_add_cstr(out, i ? ", " : "");
        utf8_add_printable(out, value_str(names[i]));
    }
    if (count > MAX_NAMES)
        buf_printf(out, " and %zu more", count - MAX_NAMES);
}

static void write_explanation(Buf *out, Value explanation, size_t indent) {
    buf_add_repeat(out, ' ', indent);
    add_field(out, "", explanation, "expression");
    add_field(out, "  => ", explanation, "value");
    if (!value_exists(value_field(explanation, "value")))
        buf_add(out, STR("  => error"));
    add_field(out, ": ", explanation, "error");
    end_with_source(out, explanation);
    Value parts = value_field(explanation, "parts");
    for (size_t i = 0; i < value_item_count(parts); i++)
        write_explanation(out, parts.items[i], indent + INDENT);
    add_line(out, indent + INDENT, "note: ", explanation, "note");
}

static void write_step(Buf *out, Value step, size_t indent) {
    buf_add_repeat(out, ' ', indent);
    add_field(out, "", step, "step");
    Value index = value_field(step, "index"), changed = value_field(step, "changed");
    if (value_exists(value_field(step, "name")))
        add_field(out, " ", step, "name");
    else if (value_exists(index))
        buf_printf(out, " %lld", (long long)index.integer + 1);
    add_field(out, ": ", step, "result");
    buf_add_cstr(out, value_item_count(changed) ? " " : "");
    add_names(out, changed.items, value_item_count(changed));
    end_with_source(out, step);
    if (value_exists(value_field(step, "explanation")))
        write_explanation(out, value_field(step, "explanation"), indent + INDENT);
    add_line(out, indent + INDENT, "", step, "error");
    add_line(out, indent + INDENT, "", step, "reason");
}

// The binding is named only if its name differs from the policy's. For another engine it stands for
// a rule, a constraint or a copy for workloads, none of which its users call a binding.
static Str label_of(Arena *arena, Value entry) {
    Buf label = buf_in(arena);
    add_field(&label, "", entry, "policy");
    Str binding = value_text(entry, "binding");
    bool is_named = binding.len > 0 && !str_eq(binding, value_text(entry, "policy"));
    bool is_native = !value_exists(value_field(entry, "engine"));
    if (is_named) {
        add_field(&label, is_native ? " with binding " : " (", entry, "binding");
        buf_add_cstr(&label, is_native ? "" : ")");
    }
    add_field(&label, " and params ", entry, "params");
    return buf_str(&label);
}

static void write_entry(Buf *out, Arena *scratch, Value entry, size_t indent) {
    buf_add_repeat(out, ' ', indent);
    buf_add(out, label_of(scratch, entry));
    if (value_is_true(value_field(entry, "reinvoked")))
        buf_add(out, STR(": run again, since the object has changed"));
    else if (value_is_true(value_field(entry, "matched")))
        add_field(out, ": ", entry, "reason");
    else
        add_field(out, ": not matched: ", entry, "reason");
    buf_add_char(out, '\n');
    Value steps = value_field(entry, "steps");
    for (size_t i = 0; i < value_item_count(steps); i++)
        write_step(out, steps.items[i], indent + INDENT);
}

static bool has_passed(Value entry) {
    Value steps = value_field(entry, "steps");
    for (size_t i = 0; i < value_item_count(steps); i++)
        if (value_exists(value_field(steps.items[i], "explanation")) ||
            !str_is(value_text(steps.items[i], "result"), "true"))
            return false;
    return value_item_count(steps) > 0;
}

void trace_text_write(Buf *out, Arena *scratch, Value trace, size_t indent) {
    size_t passed = 0;
    for (size_t i = 0; i < value_item_count(trace); i++)
        passed += has_passed(trace.items[i]);
    MultiMap groups = {.keys.arena =
                           scratch}; // from a line to the labels of the entries that share it
    for (size_t i = 0; i < value_item_count(trace); i++) {
        Value entry = trace.items[i];
        if (passed > MAX_NAMES && has_passed(entry))
            multimap_add(&groups, STR("matched and passed"),
                         value_string(label_of(scratch, entry)));
        else if (value_is_true(value_field(entry, "matched")) ||
                 value_exists(value_field(entry, "steps")))
            write_entry(out, scratch, entry, indent);
        else
            multimap_add(&groups,
                         str_concat(scratch, STR("not matched: "), value_text(entry, "reason")),
                         value_string(label_of(scratch, entry)));
    }
    Value lines = multimap_finish(&groups);
    for (size_t i = 0; i < value_member_count(lines); i++) {
        Value labels = lines.members[i].value;
        buf_add_repeat(out, ' ', indent);
        add_names(out, labels.items, value_item_count(labels));
        buf_add(out, STR(": "));
        utf8_add_printable(out, value_str(lines.members[i].key));
        buf_add_char(out, '\n');
    }
}
