#!/bin/bash
# TensorFlow, with one task for all the GPUs of a node. train.py creates
# tf.distribute.MultiWorkerMirroredStrategy() with no arguments, before any other operation.
#SBATCH --job-name=tensorflow
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=8

srun --ddp=tensorflow python3 train.py "$@"
