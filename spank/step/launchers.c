/* As of PyTorch 1.13 to 2.10, Accelerate 1.13 and DeepSpeed of August 2026. A flag matches with
 * either '-' or '_' between its words. */
#include "spank/step/launch.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

const struct launcher launchers[] = {
    [LAUNCHER_TORCHRUN] =
        {
            .name = "torchrun",
            .programs = LIST("torchrun"),
            .modules = LIST("torch.distributed.run", "torch.distributed.launch"),
            .flags = {[SETTING_NODES] = "--nnodes",
                      [SETTING_NODE_RANK] = "--node-rank",
                      [SETTING_HOST] = "--master-addr",
                      [SETTING_PORT] = "--master-port",
                      [SETTING_ENDPOINT] = "--rdzv-endpoint",
                      [SETTING_BACKEND] = "--rdzv-backend",
                      [SETTING_ID] = "--rdzv-id",
                      [SETTING_STANDALONE] = "--standalone"},
            .switches = LIST("--standalone", "--module", "--no-python", "--run-path",
                             "--virtual-local-rank", "--use-env", "-m"),
            .takes_abbreviations = true,
            .variables = "PET_",
            .for_nodes = "Delete --nnodes: no rendezvous flag is needed",
            .for_node_rank = "Delete --node-rank: each node gets its own",
            .for_host = "Delete --master-addr, or --rdzv-endpoint and --rdzv-backend: no "
                        "rendezvous flag is needed",
        },
    [LAUNCHER_ACCELERATE] =
        {
            .name = "accelerate launch",
            .programs = LIST("accelerate", "accelerate-launch"),
            .modules = LIST("accelerate.commands.launch"),
            .subcommand = "launch",
            .flags = {[SETTING_NODES] = "--num_machines",
                      [SETTING_NODE_RANK] = "--machine_rank",
                      [SETTING_HOST] = "--main_process_ip",
                      [SETTING_PORT] = "--main_process_port",
                      [SETTING_BACKEND] = "--rdzv_backend",
                      [SETTING_NO_WORKERS] = "--cpu",
                      [SETTING_CONFIG] = "--config_file"},
            .switches = LIST("--quiet", "-q", "--cpu", "--multi_gpu", "--tpu",
                             "--enable_cpu_affinity", "--dynamo_use_fullgraph",
                             "--dynamo_use_dynamic", "--dynamo_use_regional_compilation",
                             "--use_deepspeed", "--use_fsdp", "--use_parallelism_config",
                             "--use_megatron_lm", "--same_network", "-m", "--module", "--no_python",
                             "--tpu_cluster", "--no_tpu_cluster", "--tpu_use_sudo",
                             "--downcast_bf16", "--fp8_use_autocast_during_eval", "--debug"),
            .configs = LIST("HF_HOME", "accelerate/default_config.yaml", "XDG_CACHE_HOME",
                            "huggingface/accelerate/default_config.yaml", "HOME",
                            ".cache/huggingface/accelerate/default_config.yaml"),
            .for_nodes = "Put ddp-run before it, and give --num_machines '{NNODES}'",
            .for_node_rank = "Put ddp-run before it, and give --machine_rank '{NODE_RANK}'",
            .for_host = "Put ddp-run before it, and give --main_process_ip '{MASTER_ADDR}'",
        },
    [LAUNCHER_DEEPSPEED] =
        {
            .name = "deepspeed",
            .programs = LIST("deepspeed", "ds"),
            .modules = LIST("deepspeed.launcher.runner", "deepspeed.launcher.launch"),
            .flags = {[SETTING_NODES] = "--num_nodes",
                      [SETTING_NODE_RANK] = "--node_rank",
                      [SETTING_HOST] = "--master_addr",
                      [SETTING_PORT] = "--master_port"},
            .switches = LIST("--module", "--no_python", "--no_local_rank", "--no_ssh",
                             "--no_ssh_check", "--force_multi", "--save_pid", "--elastic_training",
                             "--enable_elastic_training", "--bind_cores_to_rank", "--quiet", "-q"),
            .takes_abbreviations = true,
            .for_nodes = "Drop deepspeed, and run python in a task for each GPU with "
                         "--ddp=deepspeed",
            .for_node_rank = "Put ddp-run before it, and give --node_rank '{NODE_RANK}'",
            .for_host = "Put ddp-run before it, and give --master_addr '{MASTER_ADDR}'",
        },
};
