/* A list, which suits the usual few windows. A long one gets a B-tree for an index, in which a
 * search touches no window but the one that it finds. Nodes are freed when empty, and never merged.
 */
#include "timeline.h"

enum {
    LONGEST_WALK = 8,
    WIDTH = 30,
};

struct branch {
    int64_t end; /* the greatest under it */
    void *item;  /* a window in a leaf, and otherwise a node */
};

struct node {
    size_t count;
    bool is_leaf;
    struct branch branches[WIDTH];
};

static struct branch branch_to(struct node *node) {
    return (struct branch){node->branches[node->count - 1].end, node};
}

/* Counting lets the node's cache lines load together, where a binary search waits for each. */
static size_t count_before(const struct node *node, int64_t end) {
    size_t count = 0;
    for (size_t i = 0; i < node->count; i++)
        count += node->branches[i].end < end;
    return count;
}

static struct node *node_new(weir_host *host, bool is_leaf) {
    struct node *node = weir_allocate(host, sizeof *node);
    node->is_leaf = is_leaf;
    return node;
}

/* If the node was full, gives a new one with its later half. */
static struct node *put_branch(weir_host *host, struct node *node, size_t at,
                               struct branch branch) {
    struct node *later = NULL;
    if (node->count == WIDTH) {
        later = node_new(host, node->is_leaf);
        node->count = later->count = WIDTH / 2;
        memcpy(later->branches, node->branches + WIDTH / 2, WIDTH / 2 * sizeof branch);
        if (at > WIDTH / 2) {
            node = later;
            at -= WIDTH / 2;
        }
    }
    memmove(node->branches + at + 1, node->branches + at, (node->count++ - at) * sizeof branch);
    node->branches[at] = branch;
    return later;
}

/* Gives the same as put_branch(). */
static struct node *add_under(weir_host *host, struct node *node, struct window *window) {
    size_t at = count_before(node, window->end);
    if (node->is_leaf)
        return put_branch(host, node, at, (struct branch){window->end, window});
    at -= at == node->count;
    struct node *child = node->branches[at].item, *later = add_under(host, child, window);
    node->branches[at] = branch_to(child);
    return later ? put_branch(host, node, at + 1, branch_to(later)) : NULL;
}

static void index_add(weir_host *host, struct timeline *line, struct window *window) {
    struct node *root = line->index, *later = add_under(host, root, window);
    if (later) {
        line->index = node_new(host, false);
        put_branch(host, line->index, 0, branch_to(root));
        put_branch(host, line->index, 1, branch_to(later));
    }
}

/* False if that left the node empty, so that it was freed. */
static bool remove_under(weir_host *host, struct node *node, int64_t end) {
    size_t at = count_before(node, end);
    struct branch *branch = &node->branches[at];
    if (!node->is_leaf && remove_under(host, branch->item, end))
        *branch = branch_to(branch->item);
    else
        memmove(branch, branch + 1, (--node->count - at) * sizeof *branch);
    if (node->count)
        return true;
    weir_free(host, node, sizeof *node);
    return false;
}

static void index_remove(weir_host *host, struct timeline *line, int64_t end) {
    if (!remove_under(host, line->index, end))
        line->index = NULL;
    for (struct node *root; (root = line->index) && !root->is_leaf && root->count == 1;) {
        line->index = root->branches->item;
        weir_free(host, root, sizeof *root);
    }
}

void timeline_reindex(struct timeline *line, int64_t old_end, int64_t end) {
    for (struct node *node = line->index; node;) {
        struct branch *branch = &node->branches[count_before(node, old_end)];
        if (branch->end == old_end)
            branch->end = end;
        node = node->is_leaf ? NULL : branch->item;
    }
}

/* The first window must not end after `time`, and the last must. */
struct window *timeline_search(weir_host *host, struct timeline *line, int64_t time) {
    if (!line->index) {
        struct window *window = line->last;
        for (int steps = 0; steps < LONGEST_WALK; steps++, window = window->earlier)
            if (window->earlier->end <= time)
                return window;
        line->index = node_new(host, true);
        for (window = line->first; window; window = window->later)
            index_add(host, line, window);
    }
    for (const struct node *node = line->index;;) {
        void *item = node->branches[count_before(node, time + 1)].item;
        if (node->is_leaf)
            return item;
        node = item;
    }
}

void timeline_insert(weir_host *host, struct timeline *line, struct window *window) {
    window->later = timeline_after(host, line, window->end);
    window->earlier = window->later ? window->later->earlier : line->last;
    *(window->earlier ? &window->earlier->later : &line->first) = window;
    *(window->later ? &window->later->earlier : &line->last) = window;
    if (line->index)
        index_add(host, line, window);
}

void timeline_remove(weir_host *host, struct timeline *line, struct window *window) {
    if (line->index)
        index_remove(host, line, window->end);
    *(window->earlier ? &window->earlier->later : &line->first) = window->later;
    *(window->later ? &window->later->earlier : &line->last) = window->earlier;
}
