/* The shape of the control tree. Each subtree is a range of ranks, and so mostly on one node. */
#ifndef COLL_CONTROL_TREE_H
#define COLL_CONTROL_TREE_H

/* Three levels below the root hold 4,369 ranks. */
enum { TREE_FANOUT = 16 };

typedef struct {
    int rank, size, fanout;
    int parent; /* -1 at the root */
    int end;    /* this rank's subtree is [rank, end) */
    int children;
} tree_t;

tree_t tree_place(int rank, int size, int fanout);

/* The rank of a child. Its subtree ends where that of `index` + 1 begins, also for the last. */
int tree_child(const tree_t *tree, int index);

/* The child whose subtree holds `rank`, or -1 if none does. */
int tree_route(const tree_t *tree, int rank);

/* The levels in a subtree of `ranks`. */
int tree_levels(int ranks, int fanout);

#endif
