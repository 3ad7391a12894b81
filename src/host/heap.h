// host/heap.h: the C library's allocator. Safe on any thread.
#pragma once

// Hands the free memory of all threads back to the system.
void heap_trim(void);
