"""An ordinary TensorFlow program: the mean of 1 to the number of workers."""
import os
import sys
import time

import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()
numbers = strategy.experimental_distribute_values_from_function(
    lambda context: tf.constant(context.replica_id_in_sync_group + 1.0)
)
mean = strategy.reduce("MEAN", numbers, axis=None)
os.write(1, f"rank {strategy.cluster_resolver.task_id} mean {float(mean):g}\n".encode())
time.sleep(float(sys.argv[1]) if sys.argv[1:] else 0)
