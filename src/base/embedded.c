#include "base/embedded.h"

Str embedded_text(Str path) {
    for (const EmbeddedFile *file = embedded_files; file->path; file++)
        if (str_is(path, file->path))
            return file->text;
    return STR("");
}
