#include "spank/base/text.h"
#include "spank/watch/stack/describe.h"
#include "spank/watch/stack/names.h"
#include "spank/watch/stack/owner.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define SITE "/env/lib/python3.12/site-packages"
#define STDLIB "/env/lib/python3.12"
#define C10D SITE "/torch/distributed/distributed_c10d.py"
#define LIBC "/usr/lib/libc.so.6"
#define LIBMPI "/site/mpi/lib/libmpi.so.40"
#define LIBTORCH SITE "/torch/lib/libtorch_cpu.so"
#define LIBCUDA "/.singularity.d/libs/libcuda.so.1"
#define PROGRAM "/home/u/prog"
#define TRAIN "step /home/u/train.py"
#define IMPORTLIB "_find_and_load <frozen importlib._bootstrap>"

enum { NO_EXIT = -1, MOST = 8 };

static struct stack stack;

/* Each frame is "FUNCTION FILE", with a ! before it if a signal interrupted it. Frame i is at line
 * i + 1, or returns to 100 + i. */
static struct site site_of(enum activity activity, const char *const *frames)
{
    stack.activity = activity;
    stack.program = PROGRAM;
    for (stack.count = 0; stack.count < MOST && frames[stack.count]; stack.count++) {
        const char *text = frames[stack.count], *file = strchr(text, ' ') + 1;
        struct frame *frame = &stack.frames[stack.count];
        *frame = (struct frame){.native = strstr(file, ".so") || strcmp(file, PROGRAM) == 0,
                                .interrupted = *text == '!',
                                .address = 99 + stack.count,
                                .return_address = 100 + stack.count};
        text += frame->interrupted;
        text_trim(frame->function, sizeof frame->function, text, (size_t)(file - text));
        text_copy(frame->file, sizeof frame->file, file);
        frame->line = frame->native ? 0 : (uint32_t)stack.count + 1;
    }
    return classify(&stack);
}

#define SITE_OF(activity, ...) site_of(activity, (const char *[MOST]){__VA_ARGS__})

/* clang-format off */
static const struct {
    enum activity activity;
    enum site_kind kind;
    const char *place, *call;
    long exit_frame;
    const char *frames[MOST];
} cases[] = {
    {ASLEEP, AT_WORK, "step (train.py:2)", "", NO_EXIT, {"nanosleep " LIBC, TRAIN}},
    {ASLEEP, AT_PEERS, "step (train.py:5)", "all_reduce", 1,
     {"futex " LIBC, "c10d::Work::wait " LIBTORCH, "all_reduce " C10D,
      "wrapper " SITE "/torch/distributed/c10d_logger.py", TRAIN}},
    /* The same function, still preparing its call. */
    {RUNNING, AT_WORK, "step (train.py:2)", "", NO_EXIT, {"all_reduce " C10D, TRAIN}},
    /* NCCL's waiter, at a later line. */
    {RUNNING, AT_PEERS, "step (train.py:5)", "cudaStreamSynchronize", 2,
     {"x /.singularity.d/libs/libnvidia-gpucomp.so", "cuStreamSynchronize " LIBCUDA,
      "cudaStreamSynchronize " SITE "/nvidia/lib/libcudart.so.12", "at::item " LIBTORCH, TRAIN}},
    /* The outermost wait counts: the inner one returns at every poll. */
    {RUNNING, AT_PEERS, "step (train.py:3)", "c10d::ProcessGroupNCCL::WorkNCCL::wait", 1,
     {"cuEventQuery " LIBCUDA, "c10d::ProcessGroupNCCL::WorkNCCL::wait " LIBTORCH, TRAIN}},
    {RUNNING, AT_PEERS, "step (train.py:4)", "wait", NO_EXIT,
     {"coll_test /x/libcoll.so.0", "completes_within /src/torch_coll/_work.py",
      "wait /src/torch_coll/_work.py", TRAIN}},
    {RUNNING, AT_PEERS, "main (prog)", "cudaDeviceSynchronize", 2,
     {"cuCtxSynchronize " LIBCUDA, "__cudart12 " PROGRAM, "cudaDeviceSynchronize " PROGRAM,
      "main " PROGRAM}},
    /* A library that we have never heard of is no callback; one of the user's is. */
    {RUNNING, AT_PEERS, "main (prog)", "MPI_Recv", 1,
     {"poll /site/net/lib64/libvendor.so", "PMPI_Recv " LIBMPI, "main " PROGRAM}},
    {RUNNING, AT_WORK, "add (libops.so)", "", NO_EXIT,
     {"add /home/u/lib/libops.so", "PMPI_Reduce " LIBMPI, "main " PROGRAM}},
    {ASLEEP, AT_WORK, "main (prog)", "", NO_EXIT,
     {"pause " LIBC, "freeze /usr/lib/libucs.so", "!PMPI_Recv " LIBMPI, "main " PROGRAM}},
    {RUNNING, AT_WORK, "main (prog)", "", NO_EXIT, {"PMPI_Wtime " LIBMPI, "main " PROGRAM}},
    {ASLEEP, AT_WORK, "main (prog)", "", NO_EXIT,
     {"pwrite " LIBC, "x " LIBMPI, "PMPI_File_write_at " LIBMPI, "main " PROGRAM}},
    {RUNNING, AT_RENDEZVOUS, "main (prog)", "MPI_Init", NO_EXIT,
     {"PMPI_Barrier " LIBMPI, "PMPI_Init " LIBMPI, "main " PROGRAM}},
    {ASLEEP, AT_RENDEZVOUS, "step (train.py:4)", "new_group", NO_EXIT,
     {"c10d::Work::wait " LIBTORCH, "barrier " C10D, "new_group " C10D, TRAIN}},
    /* An import inside a wait is no wait, and a wait inside an import is one. */
    {ASLEEP, AT_IMPORT, "step (train.py:3)", "", NO_EXIT,
     {IMPORTLIB, "init_process_group " C10D, TRAIN}},
    {ASLEEP, AT_PEERS, "step (train.py:2)", "barrier", NO_EXIT, {"barrier " C10D, TRAIN, IMPORTLIB}},
    {REAPING, AT_IMPORT, "step (train.py:2)", "", NO_EXIT,
     {"wait " STDLIB "/subprocess.py", TRAIN, IMPORTLIB}},
    {REAPING, AT_CHILDREN, "main (prog)", "system", NO_EXIT,
     {"wait4 " LIBC, "system " LIBC, "main " PROGRAM}},
    {REAPING, AT_LOADER, "step (train.py:3)", "_shutdown_workers", NO_EXIT,
     {"join " STDLIB "/multiprocessing/process.py",
      "_shutdown_workers " SITE "/torch/utils/data/dataloader.py", TRAIN}},
    /* A program that pip installed. */
    {ASLEEP, AT_PEERS, "fit (loop.py:2)", "barrier", NO_EXIT,
     {"barrier " C10D, "fit " SITE "/mine/loop.py", "<module> /env/bin/mine"}},
    {ASLEEP, AT_WORK, "", "", NO_EXIT, {NULL}},
};
/* clang-format on */

static void stacks_are_classified(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct site site = site_of(cases[i].activity, cases[i].frames);
        struct sighting seen;
        describe(&stack, &site, &seen);
        long exit_frame = site.exit_address ? (long)site.exit_address - 100 : NO_EXIT;
        if (seen.kind != cases[i].kind || strcmp(seen.place, cases[i].place) != 0 ||
            strcmp(seen.call, cases[i].call) != 0 || exit_frame != cases[i].exit_frame)
            fail_msg("case %zu: kind %u at '%s' in '%s', exit from frame %ld", i, seen.kind,
                     seen.place, seen.call, exit_frame);
    }
}

static void identity_follows_the_callers_alone(void **state)
{
    (void)state;
    uint64_t first = SITE_OF(RUNNING, "a " LIBMPI, "PMPI_Recv " LIBMPI, "main " PROGRAM).identity;
    assert_true(SITE_OF(RUNNING, "b " LIBC, "PMPI_Recv " LIBMPI, "main " PROGRAM).identity ==
                first);
    stack.frames[2].address++;
    assert_true(classify(&stack).identity != first);
}

static void only_some_threads_wait_for_the_main_one(void **state)
{
    (void)state;
    struct site joiner = SITE_OF(ASLEEP, "join " STDLIB "/threading.py", TRAIN);
    struct site locker = SITE_OF(ASLEEP, "sem_wait " LIBC, TRAIN);
    struct site backward = SITE_OF(ASLEEP, "torch::autograd::Engine::execute " LIBTORCH, TRAIN);
    struct site users = SITE_OF(ASLEEP, "barrier " C10D, TRAIN);
    struct site progress = SITE_OF(ASLEEP, "poll " LIBC, "x " LIBCUDA, "start_thread " LIBC);
    struct site device =
        SITE_OF(RUNNING, "x " LIBCUDA, "torch::autograd::Engine::thread_main " LIBTORCH);
    assert_true(classify_waits_through(&joiner, &users));
    assert_true(classify_waits_through(&backward, &device));
    assert_false(classify_waits_through(&joiner, &progress));
    assert_false(classify_waits_through(&backward, &progress));
    assert_false(classify_waits_through(&backward, &users));
    assert_false(classify_waits_through(&locker, &users));
}

static void an_idle_worker_is_not_its_parents_line(void **state)
{
    (void)state;
    const char *loop = "_worker_loop " SITE "/torch/utils/data/_utils/worker.py";
    const char *fetch = "fetch " SITE "/torch/utils/data/_utils/fetch.py";
    SITE_OF(ASLEEP, "get " STDLIB "/multiprocessing/queues.py", loop, TRAIN);
    assert_int_equal(describe_trim_worker(&stack), 0);
    SITE_OF(ASLEEP, "load " SITE "/torchvision/folder.py", fetch, loop, TRAIN);
    assert_int_equal(describe_trim_worker(&stack), 1);
    SITE_OF(ASLEEP, "load /home/u/data.py", fetch, loop, TRAIN);
    assert_int_equal(describe_trim_worker(&stack), 2);
}

static void names_are_plain_and_printable(void **state)
{
    (void)state;
    static const char *const symbols[][2] = {
        {"_ZN4c10d7Reducer17finalize_backwardEv", "c10d::Reducer::finalize_backward"},
        {"_ZN4c10d8TCPStoreC2ESs", "c10d::TCPStore::TCPStore"},
        {"_ZNSt6thread4joinEv", "std::thread::join"},
        {"_ZNK12_GLOBAL__N_15Model4stepEi", "Model::step"},
        {"_ZL5solvePd.constprop.0", "solve"},
        {"train.part.0", "train"},
        {"_ZN99999999999999999999x", "x"}};
    char text[128];
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        name_of_symbol(text, sizeof text, symbols[i][0]);
        assert_string_equal(text, symbols[i][1]);
    }
    name_clean(text, sizeof text, "é\033[2J\n\xc2\x9b\xff\xed\xb2\x80");
    assert_string_equal(text, "é?[2J???????");
    name_clean(text, 6, "读取");
    assert_string_equal(text, "读");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(stacks_are_classified),
                                       cmocka_unit_test(identity_follows_the_callers_alone),
                                       cmocka_unit_test(only_some_threads_wait_for_the_main_one),
                                       cmocka_unit_test(an_idle_worker_is_not_its_parents_line),
                                       cmocka_unit_test(names_are_plain_and_printable)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
