/* What the program on srun's command line is linked with. */
#ifndef DDP_LINKAGE_H
#define DDP_LINKAGE_H

enum pmi {
    PMI_NONE,
    PMI_X, /* it needs libmpi, libcoll, or libpmix as one with either built in does */
    PMI_2, /* its libmpi is an MPICH without PMIx, which aborts when it is offered that */
};

/* What the ranks of that program, or of the one behind ddp-run, meet through. `command` is its
 * index among srun's arguments, or 0 to take the first word that names a program. */
enum pmi linkage_pmi(int command);

#endif
