#include "cli/inputs.h"

#include "host/files.h"
#include "offline/manifest_lint.h"
#include "source/objects.h"

// For one file's text, values and positions. A dump of a large cluster takes ten times its size.
#define FILE_MEMORY_LIMIT (2048 * MIB)

// `is_named` says that the user named the file, which then must hold only Kubernetes objects.
static bool read_document(const InputDocument *input, bool is_named, const InputHandler *handler) {
    if (document_is_for_tests(input->document))
        return true;
    Diag diag = {0};
    DocumentClass class = document_classify(input->document, &diag);
    if (class == DOCUMENT_OBJECT && manifest_is_tool_config(input->document, &diag))
        class = DOCUMENT_FOREIGN;
    if (class == DOCUMENT_OBJECT)
        return handler->input(handler->self, input);
    if (class == DOCUMENT_FOREIGN && !is_named) {
        document_note_skipped(&diag);
        handler->warning(handler->self, &diag);
    } else {
        handler->error(handler->self, input->file, &diag);
    }
    return true;
}

static bool read_file(Arena *arena, Str path, bool is_named, const InputHandler *handler) {
    NodeVec documents = {0};
    DiagVec faults = {0};
    Diag diag = {0};
    Str file = file_display_name(path);
    bool complete = file_read_documents_lenient(arena, path, &documents, &faults, &diag);
    for (size_t i = 0; i < documents.len; i++) {
        InputDocument input = {documents.items[i], file,
                               span_position(documents.items[i].span).line};
        if (!read_document(&input, is_named, handler))
            return false;
    }
    for (size_t i = 0; i < faults.len; i++)
        handler->error(handler->self, file, &faults.items[i]);
    if (!complete) {
        handler->error(handler->self, file, &diag);
    } else if (documents.len + faults.len == 0 && is_named) {
        diag_set(&diag, NO_SPAN, "%.*s holds no object", STR_ARG(file));
        handler->warning(handler->self, &diag);
    }
    return true;
}

void inputs_read(Arena *arena, const StrVec *paths, const InputHandler *handler) {
    Arena file_arena = arena_make(FILE_MEMORY_LIMIT);
    bool keeps_going = true;
    for (size_t i = 0; keeps_going && i < paths->len; i++) {
        Str path = paths->items[i];
        StrVec files = {0};
        DiagVec warnings = {0};
        Diag diag = {0};
        if (!file_list_manifests(arena, path, &files, &warnings, &diag)) {
            handler->error(handler->self, path, &diag);
        } else if (files.len == 0) {
            diag_set(&diag, NO_SPAN, "%.*s holds no .yaml, .yml or .json file", STR_ARG(path));
            handler->warning(handler->self, &diag);
        }
        for (size_t j = 0; j < warnings.len; j++)
            handler->warning(handler->self, &warnings.items[j]);
        for (size_t j = 0; keeps_going && j < files.len; j++) {
            keeps_going =
                read_file(&file_arena, files.items[j], str_eq(files.items[j], path), handler);
            arena_reset(&file_arena);
        }
    }
    arena_free(&file_arena);
}
