#include "spank/watch/stack/rules.h"

#include "spank/base/text.h"
#include "spank/watch/stack/names.h"

#include <string.h>

#define C10D "/torch/distributed/distributed_c10d.py"
#define AGENT "/torch/distributed/elastic/agent/server/api.py"

static const struct rule python_rules[] = {
    {IMPORT, "<frozen importlib._bootstrap", "*", 0},

    {RENDEZVOUS, C10D, "init_process_group new_group _new_group_with_tag _store_based_barrier",
     POLLS},
    {RENDEZVOUS, "/torch/distributed/rendezvous.py", "*", POLLS},
    {RENDEZVOUS, AGENT, "_rendezvous _exit_barrier", POLLS},
    {RENDEZVOUS, "/torch/distributed/elastic/rendezvous/", "next_rendezvous create_backend", POLLS},
    {RENDEZVOUS, "torch_coll/_wireup.py", "*", POLLS},
    {RENDEZVOUS, "torch_coll/_communicator.py", "_close_all", POLLS},
    {RENDEZVOUS, "/jax/_src/distributed.py", "initialize shutdown", 0},
    {RENDEZVOUS, "/jax/_src/xla_bridge.py", "_init_backend", IF_ASLEEP},

    {LOADER, "/torch/utils/data/dataloader.py", "_get_data _try_get_data _shutdown_workers", POLLS},

    {PEERS, "torch_coll/_work.py", "completes_within", POLLS},
    {PEERS, "torch_coll/_work.py", "finish wait", IF_ASLEEP},
    {PEERS, C10D,
     "all_* _all_gather* reduce* _reduce_scatter* broadcast* gather* scatter* send* recv* barrier "
     "monitored_barrier",
     IF_ASLEEP},

    {CHILDREN, AGENT, "_invoke_run", POLLS},
    {CHILDREN, "/torch/multiprocessing/spawn.py", "join", POLLS},
    {CHILDREN, "/subprocess.py", "wait _wait communicate _communicate", POLLS},
    {CHILDREN, "/multiprocessing/process.py", "join", POLLS},

    {JOINS, "/threading.py", "join _shutdown", IF_ASLEEP},
    {JOINS, "/concurrent/futures/_base.py", "result exception wait as_completed", IF_ASLEEP},
};

#define TORCH "libtorch* libc10*"
#define JAX "libjax_common* xla_extension* _jax.* xla_*_plugin*"

static const struct rule native_rules[] = {
    {RENDEZVOUS, "*", "MPI_Init MPI_Init_thread MPI_Finalize MPI_Session_init", 0},
    {RENDEZVOUS, "libmpi*", "ompi_mpi_init ompi_mpi_finalize mpi_init_* mpi_finalize_*", 0},
    {PEERS, "*", "MPI_File_*_all* MPI_File_*_ordered* MPI_File_open MPI_File_close", 0},
    {LOCAL, "*",
     "MPI_Wtime MPI_Wtick MPI_Comm_rank MPI_Comm_size MPI_Reduce_local MPI_Pack MPI_Unpack "
     "MPI_File_*write* MPI_File_*read* mpi_wtime_*",
     0},
    {PEERS, "*", "MPI_[A-Z]*", 0},
    {PEERS, "libmpi.* libmpi_* libmpich* libmpifort* libmpicxx*", "*", 0},

    {RENDEZVOUS, "libcoll.so*", "coll_init* coll_finalize", 0},
    {LOCAL, "libcoll.so*", "coll_rank coll_size", 0},
    {PEERS, "libcoll.so*", "*", 0},

    {RENDEZVOUS, "*", "ncclCommInitRank*", 0},
    {PEERS, "libcuda.so* libcudart* libnccl* librccl* libamdhip64* libhsa-runtime*", "*", 0},
    {PEERS, "*", "cuda*Synchronize* cudaMemcpy*", 0},

    {RENDEZVOUS, TORCH, "c10d::TCPStore::TCPStore c10d::TCPStore::waitForWorkers", 0},
    {PEERS, TORCH,
     "c10d::Reducer::finalize_backward c10d::*Work::wait c10d::*WorkNCCL::wait "
     "c10d::*WorkNCCL::synchronize* c10d::*::monitoredBarrier c10d::*Store::wait c10d::*Store::get",
     0},
    {PEERS, TORCH " libgloo*", "gloo::*::waitRecv gloo::*::waitSend", 0},
    {PEERS, TORCH, "c10::ivalue::Future::wait*", IF_ASLEEP},
    {DELEGATES, TORCH, "torch::autograd::Engine::execute* torch::autograd::Engine::thread_main", 0},

    {PEERS, JAX, "gloo::*::waitRecv gloo::*::waitSend xla::cpu::Collective*Thunk::*", 0},
    {PEERS, JAX, "xla::cpu::All*Thunk::Execute xla::cpu::ReduceScatterThunk::Execute", 0},
    {PEERS, JAX,
     "*::CoordinationServiceAgent::WaitAtBarrier *::CoordinationServiceAgent::GetKeyValue", 0},
    {DELEGATES, JAX, "*", 0},

    {JOINS, "libc.so* libpthread* libstdc++*",
     "pthread_join pthread_*join_np thrd_join __pthread_clockjoin_ex std::thread::join", IF_ASLEEP},
};

/* MPI's functions have a second name, with a P before it. */
static bool fits(const char *function, const char *patterns)
{
    return name_matches(function + text_starts_with(function, "PMPI_"), patterns);
}

const struct rule *rule_for(const struct frame *frame)
{
    const struct rule *rule = frame->native ? native_rules : python_rules;
    const struct rule *end =
        rule + (frame->native ? COUNT_OF(native_rules) : COUNT_OF(python_rules));
    for (; rule < end; rule++)
        if ((frame->native ? name_matches(name_of_file(frame->file), rule->file)
                           : strstr(frame->file, rule->file) != NULL) &&
            (fits(frame->function, rule->functions) ||
             (*frame->entry && fits(frame->entry, rule->functions))))
            return rule;
    return NULL;
}
