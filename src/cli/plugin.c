#include "cli/plugin.h"

#include "cli/commands.h"
#include "host/files.h"

#define OWN_NAME "usher"
#define AS_PLUGIN "kubectl " OWN_NAME

static bool is_plugin;

void plugin_detect(Str path) {
    is_plugin = str_is(file_name_of(path), "kubectl-" OWN_NAME);
}

const char *plugin_program(void) {
    return is_plugin ? AS_PLUGIN : OWN_NAME;
}

// Tells "usher check" from "usher checks" and "usher enforces".
static bool starts_with_command(Str text) {
    size_t end = 0;
    while (end < text.len && (char_is_alpha(text.ptr[end]) || text.ptr[end] == '-'))
        end++;
    Str word = str_slice(text, 0, end), first, second;
    for (const Command *const *command = all_commands; *command; command++) {
        str_cut(str_from((*command)->name), ' ', &first, &second);
        if (str_eq(word, first))
            return true;
    }
    return str_is(word, "COMMAND") || str_is(word, "--help") || str_is(word, "--version");
}

void plugin_add_renamed(Buf *out, Str text) {
    Str name = STR(OWN_NAME " ");
    for (size_t at; is_plugin && (at = str_find(text, name)) != STR_NPOS;) {
        Str before = str_slice(text, 0, at);
        text = str_skip(text, at + name.len);
        bool starts_word = at == 0 || char_is_space(before.ptr[at - 1]) ||
                           str_find_char(STR("'`("), before.ptr[at - 1]) != STR_NPOS;
        bool renamed =
            starts_word && !str_has_suffix(before, STR("kubectl ")) && starts_with_command(text);
        buf_add(out, before);
        buf_add(out, renamed ? STR(AS_PLUGIN " ") : name);
    }
    buf_add(out, text);
}
