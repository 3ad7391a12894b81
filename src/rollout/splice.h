// rollout/splice.h: replaces some documents of a YAML file, and keeps the text of the others with
// their comments. Pure; results live in the arena, which the caller checks.
#pragma once

#include "data/node.h"

// The document's own lines of its file. It is written out anew if it shares those with others, as
// in a List or in JSON.
Str splice_document_text(Arena *arena, Node document);

// `documents` are all those of one file. `texts` has an item for each: its new text, "" to remove
// it, or null to keep it. `added` are the texts of documents to append. Gives "" if none is left.
Str splice_file(Arena *arena, const NodeVec *documents, const Value *texts, const StrVec *added);
