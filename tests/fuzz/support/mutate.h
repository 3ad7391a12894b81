// support/mutate.h: changes to an input that keep it well formed. Nearly every change to the bytes
// of a document stops at the parser, and some targets are about what comes after that.
#pragma once

#include "base/util.h"

// libFuzzer calls this, if a target defines it.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

// Mostly changes one node of one document, and writes them all as JSON, each on a line.
// Otherwise, and if the input is not documents, changes its bytes.
size_t mutate_documents(uint8_t *data, size_t size, size_t max_size, unsigned seed);
