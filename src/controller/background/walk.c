#include "controller/background/walk.h"

static void drop_page(ObjectWalk *walk) {
    kube_list_pager_reset(&walk->pager);
    walk->page = NO_VALUE;
    walk->item_index = 0;
}

void object_walk_start(ObjectWalk *walk, const ServedKindVec *kinds, Str label_selector) {
    object_walk_end(walk);
    *walk = (ObjectWalk){
        kinds, .pager.options = {.label_selector = label_selector, .page_size = SERVED_PAGE_SIZE}};
}

WalkStep object_walk_peek(ObjectWalk *walk, KubeSession *session, const ServedKind **kind,
                          Value *object, Diag *diag) {
    while (walk->kind_index < walk->kinds->len) {
        const ServedKind *served = *kind = &walk->kinds->items[walk->kind_index];
        if (walk->item_index < value_item_count(walk->page)) {
            *object = walk->page.items[walk->item_index];
            return WALK_OBJECT;
        }
        if (walk->pager.finished) {
            object_walk_skip_kind(walk);
            continue;
        }
        walk->pager.options.target =
            kube_target_of_kind(&served->kind, served->namespace_name, STR(""));
        walk->item_index = 0;
        if (!kube_session_next_page(session, &walk->pager, &walk->page, diag)) {
            diag_set(diag, NO_SPAN, "cannot list %.*s: %s", STR_ARG(served->kind.resource),
                     diag->message);
            drop_page(walk);
            return WALK_FAILED;
        }
    }
    object_walk_end(walk);
    return WALK_END;
}

void object_walk_advance(ObjectWalk *walk) {
    walk->item_index++;
}

void object_walk_skip_kind(ObjectWalk *walk) {
    drop_page(walk);
    walk->kind_index++;
}

void object_walk_end(ObjectWalk *walk) {
    drop_page(walk);
    walk->kinds = NULL;
}
