/* A GPU of its own for each task, where --gpu-bind=mask_gpu gives tasks overlapping sets. */
#ifndef DDP_GPU_MASKS_H
#define DDP_GPU_MASKS_H

#include "spank/step/message.h"

/* Sets `device` and `has_gpus_alone`. `binding` is Slurm's SLURMD_TRES_BIND, or NULL. */
void gpu_masks_choose(struct report *task, const char *binding);

#endif
