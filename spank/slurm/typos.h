/* Slurm's parser refuses a mistyped option of ours without asking us, and exits. */
#ifndef DDP_TYPOS_H
#define DDP_TYPOS_H

/* For a process that exits while it reads its options: offers the valid ones, if that is why. */
void typos_explain(void);

#endif
