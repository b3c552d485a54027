/* A splay tree threaded with a list. Records mostly come near the one before, which suits it. */
#include "timeline.h"

/* Gives the new root: the window with this end, or else one next to where it would be. */
static struct window *splay(struct window *root, int64_t end) {
    struct window *lesser = NULL, *greater = NULL;
    struct window **lesser_tip = &lesser, **greater_tip = &greater;
    for (;;) {
        struct window *child = end < root->end ? root->left : root->right;
        if (end == root->end || !child)
            break;
        if (end < root->end) {
            if (end < child->end && child->left) {
                root->left = child->right;
                child->right = root;
                root = child;
            }
            *greater_tip = root;
            greater_tip = &root->left;
            root = root->left;
        } else {
            if (end > child->end && child->right) {
                root->right = child->left;
                child->left = root;
                root = child;
            }
            *lesser_tip = root;
            lesser_tip = &root->right;
            root = root->right;
        }
    }
    *lesser_tip = root->left;
    *greater_tip = root->right;
    root->left = lesser;
    root->right = greater;
    return root;
}

struct window *timeline_search(struct timeline *line, int64_t time) {
    line->root = splay(line->root, time);
    return line->root->end > time ? line->root : line->root->later;
}

void timeline_insert(struct timeline *line, struct window *window) {
    struct window *near = line->root ? splay(line->root, window->end) : NULL;
    if (near && near->end < window->end) {
        window->earlier = window->left = near;
        window->later = near->later;
        window->right = near->right;
        near->right = NULL;
    } else if (near) {
        window->later = window->right = near;
        window->earlier = near->earlier;
        window->left = near->left;
        near->left = NULL;
    }
    *(window->earlier ? &window->earlier->later : &line->first) = window;
    *(window->later ? &window->later->earlier : &line->last) = window;
    line->root = window;
}

void timeline_remove(struct timeline *line, struct window *window) {
    splay(line->root, window->end);
    if (window->left) {
        line->root = splay(window->left, window->end);
        line->root->right = window->right;
    } else {
        line->root = window->right;
    }
    *(window->earlier ? &window->earlier->later : &line->first) = window->later;
    *(window->later ? &window->later->earlier : &line->last) = window->earlier;
}
