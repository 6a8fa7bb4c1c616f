#include "libcoll/control/tree.h"

static tree_t subtree(tree_t tree, int rank, int end)
{
    tree.parent = tree.rank;
    tree.rank = rank;
    tree.end = end;
    tree.children = end - rank - 1 < tree.fanout ? end - rank - 1 : tree.fanout;
    return tree;
}

tree_t tree_place(int rank, int size, int fanout)
{
    tree_t tree = subtree((tree_t){.rank = -1, .size = size, .fanout = fanout}, 0, size);
    while (tree.rank != rank && tree.children > 0) {
        int index = tree_route(&tree, rank);
        tree = subtree(tree, tree_child(&tree, index), tree_child(&tree, index + 1));
    }
    return tree;
}

int tree_child(const tree_t *tree, int index)
{
    return tree->rank + 1 + index * (tree->end - tree->rank - 1) / tree->children;
}

int tree_route(const tree_t *tree, int rank)
{
    for (int index = 0; rank > tree->rank && index < tree->children; index++)
        if (rank < tree_child(tree, index + 1))
            return index;
    return -1;
}

int tree_levels(int ranks, int fanout)
{
    int levels = 1;
    for (; ranks > 1; levels++)
        ranks = (ranks - 2) / fanout + 1;
    return levels;
}
