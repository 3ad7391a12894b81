// webhook/list.h: circular lists whose links lie inside their items, so that joining cannot fail.
#pragma once

#include "base/util.h"

// A list, or an item's place in one. Needs list_init, and must not be copied afterwards.
typedef struct Link {
    struct Link *next, *previous;
} Link;

#define LIST_ITEM(link, T, member) ((T *)(void *)((char *)(link)-offsetof(T, member)))

static inline void list_init(Link *link) {
    link->next = link->previous = link;
}

static inline bool list_is_empty(const Link *list) {
    return list->next == list;
}

// Does nothing to a link that is in no list.
static inline void list_remove(Link *link) {
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

// Takes `link` out of any list that it was in.
static inline void list_append(Link *list, Link *link) {
    list_remove(link);
    link->previous = list->previous;
    link->next = list;
    list->previous->next = link;
    list->previous = link;
}

static inline void list_append_all(Link *list, Link *from) {
    while (!list_is_empty(from))
        list_append(list, from->next);
}
