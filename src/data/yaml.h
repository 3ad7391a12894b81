// data/yaml.h: one YAML document to and from Value, with the scalar rules of kubectl's parser
// (`on` is true, `0644` is 420, `1.0` is 1). data/documents.h reads whole files.
#pragma once

#include "data/node.h"

// Reads the first document in `range`. An empty one gives null.
MUST_USE bool yaml_parse(Arena *arena, Span range, Node *out, Diag *diag);

// Appends every document in `range` that is not empty. As in YAML 1.2, and unlike in kubectl, words
// such as `on` and `no` are strings.
MUST_USE bool yaml_parse_stream(Arena *arena, Span range, NodeVec *out, Diag *diag);

// Appends the value in block style, ending in a newline. Parsing the text gives an equal value.
void yaml_write(Buf *out, Value value);

// The value on one line, in flow style. Use it for a text that yaml_parse will read: JSON may hold
// characters that YAML refuses, such as DEL, or takes for a line break, such as U+0085.
Str yaml_flow_text(Arena *arena, Value value);
