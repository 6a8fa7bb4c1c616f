/* Launchers' command lines, and the rulings on them. */
#include "spank/step/bulletin.h"
#include "spank/step/notices.h"
#include "spank/step/ruling.h"
#include "tests/unit/ddp_fixtures.h"

#include <argz.h>
#include <stdlib.h>

#define C10D "torchrun --rdzv_backend c10d "
#define LONG_ID "resnet50-imagenet-lr0.1-warmup5-batch256-fold"
#define AT_N1 " --master_addr n1 t.py"
#define ACCELERATE "accelerate launch --multi_gpu --main_process_ip n1 "

static char *read_text(const void *text, const char *path)
{
    return !strcmp(path, "a.yaml") || !strcmp(path, "hf/accelerate/default_config.yaml")
               ? strdup(text)
               : NULL;
}

/* Words and variables are split at spaces. Without variables, it is a step's command. */
static struct launch parse(const char *line, const char *variables, const char *config)
{
    struct surroundings own = {.read_file = read_text, .context = config};
    struct launch launch;
    char *text, *environment, *words[32];
    size_t length;
    argz_create_sep(line, ' ', &text, &length);
    argz_create_sep(variables ? variables : "", ' ', &environment, &own.length);
    own.variables = environment;
    argz_extract(text, length, words);
    launch_read((int)argz_count(text, length), words, variables ? &own : NULL, &launch);
    free(text);
    free(environment);
    return launch;
}

static void assert_launch(struct launch launch, const char *expected)
{
    char text[256] = "";
    if (launch.launcher)
        text_append(text, sizeof text, "%s %c %u:%u %d %s %u", launchers[launch.launcher].name,
                    "?sd"[launch.rendezvous], launch.least, launch.most, (int)launch.node_rank,
                    launch.venue.host, launch.venue.port);
    assert_string_equal(text, expected);
}

static void command_lines_are_read_as_their_launchers_read_them(void **state)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"python -u", ""},
        {"which torchrun", ""},
        {"env python train.py --launcher torchrun", ""},
        {"bash -c torchrun", ""},
        {"accelerate config", ""},
        {"torchrun --help", ""},
        {"apptainer exec a.sif which torchrun", ""},
        {"conda run -n torchrun python t.py", ""},
        {"conda run -n a torchrun t.py", "torchrun s 1:1 0 localhost 29500"},
        {"/venv/bin/torchrun t.py --standalone", "torchrun s 1:1 0 localhost 29500"},
        {"uv run torchrun --no_python --standalone t", "torchrun d 1:1 0 localhost 0"},
        {"torchrun -r3 -t 3 --nn 2 --nod=1 --master_a a -m t", "torchrun s 2:2 1 a 29500"},
        {"torchrun --newer t.py --nnodes 2", "torchrun s 1:1 0 localhost 29500"},
        {"python3 -W ignore -m torch.distributed.launch --use_env --master_port=7 t",
         "torchrun s 1:1 0 localhost 7"},
        {"torchrun --nnodes {NNODES} --node_rank {NODE_RANK} --master_port {MASTER_PORT}",
         "torchrun s 0:0 -1 localhost 0"},
        {"torchrun --master-addr=localhost --rdzv-endpoint=a:1", "torchrun s 1:1 0 a 1"},
        {C10D "--nnodes=1:4 --rdzv_endpoint a", "torchrun d 1:4 0 a 29400"},
        {C10D "--master_addr a", "torchrun d 1:1 0 localhost 29400"},
        {C10D "--rdzv_endpoint [fd00::1]:5", "torchrun d 1:1 0 fd00::1 5"},
        {C10D "--rdzv_endpoint [::1]", "torchrun d 1:1 0 ::1 29400"},
        {"torchrun --rdzv-backend=etcd --rdzv-endpoint=localhost:2379", "torchrun d 1:1 0  0"},
        {ACCELERATE "--num-machines 2 --machine_rank 0", "accelerate launch s 2:2 0 n1 29500"},
        {"accelerate launch --cpu --num_machines 2 --machine_rank 0 t.py",
         "accelerate launch ? 2:2 0  29500"},
        {"deepspeed --num_nodes 2 t.py", "deepspeed ? 2:2 -1  29500"},
        {"deepspeed --no_ssh --node_rank 1 --num_nodes=2" AT_N1, "deepspeed s 2:2 1 n1 29500"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_launch(parse(cases[i][0], NULL, NULL), cases[i][1]);
}

static void flags_beat_variables_and_files(void **state)
{
    static const char line[] =
        "python /bin/accelerate launch --config_file a.yaml --num_machines 3";
    (void)state;
    assert_launch(parse("python torchrun --nnodes 3 t.py",
                        "PET_NNODES=2 PET_NODE_RANK=1 PET_MASTER_ADDR=a PET_MASTER_PORT=9", NULL),
                  "torchrun s 3:3 1 a 9");
    assert_launch(parse("timeout 9 torchrun t.py", "", NULL), "");
    assert_launch(parse(line, "", "machine_rank: 1 # me\r\nmain_process_ip: 'a'\nnum_machines: 2"),
                  "accelerate launch s 3:3 1 a 29500");
    assert_launch(parse(line, "", "{\n  \"machine_rank\": 0,\n  \"rdzv_backend\": \"c10d\"\n}"),
                  "accelerate launch d 3:3 0  29500");
    assert_launch(parse(line, "", "distributed_type: MULTI_CPU\nmachine_rank: 0"),
                  "accelerate launch ? 3:3 0  29500");
    assert_launch(parse("accelerate launch t.py", "HOME=h HF_HOME=hf",
                        "distributed_type: FSDP\nmachine_rank: 0\nnum_machines: 2"),
                  "accelerate launch s 2:2 0  29500");
}

static void scripts_show_whether_their_launchers_keep_to_a_node(void **state)
{
    enum { ALONE = SCRIPT_LAUNCHES_ALONE, OTHERWISE = SCRIPT_LAUNCHES_OTHERWISE };
    static const struct {
        uint32_t found;
        const char *text;
    } cases[] = {
        {0, "which torchrun\n# torchrun --standalone t.py"},
        {ALONE, "cd x && exec torchrun \\\n  --standalone \\\n  t.py --fold $SLURM_PROCID"},
        {ALONE, "python -m torch.distributed.run --nnodes=\"1\" t.py"},
        {ALONE, C10D "--rdzv_endpoint localhost:$PORT t.py"},
        {OTHERWISE, "torchrun --nproc_per_node 2 t.py --standalone"},
        {OTHERWISE, "torchrun --nnodes $N --master_addr localhost t.py"},
        {ALONE | OTHERWISE, "if x; then torchrun --standalone t.py; else torchrun t.py; fi"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(10 * i + launch_scan_script(cases[i].text), 10 * i + cases[i].found);
}

/* Rules on two tasks, as they reach the hub. The first is on n1. */
static void assert_ruling(struct doings one, struct doings other, const char *node,
                          enum ruling expected, const char *words)
{
    struct bulletin sent[] = {{BULLETIN_DOINGS, .doings = one}, {BULLETIN_DOINGS, .doings = other}};
    struct bulletin heard[2];
    struct problem problem = {""};
    char line[LINE_SIZE];
    for (int i = 0; i < 2; i++) {
        bulletin_write(&sent[i], line);
        assert_true(bulletin_read(line, &heard[i]));
    }
    struct launch_row rows[] = {{&heard[1].doings, node, 1, 1}, {&heard[0].doings, "n1", 1, 0}};
    enum ruling ruling = ruling_give(rows, 2, &problem);
    assert_contains(problem.text, words);
    if (ruling != expected)
        print_error("in place of '%s': '%s'\n", words, problem.text);
    assert_int_equal(ruling, expected);
}

static struct doings stuck(const char *line)
{
    return (struct doings){parse(line, "", NULL), .is_stuck = true, .is_connected = true};
}

static void only_what_nobody_could_join_is_refused(void **state)
{
    static const struct {
        const char *one, *other, *node;
        enum ruling ruling;
        const char *words;
    } cases[] = {
        {"torchrun --nnodes 2" AT_N1, NULL, "n2", RULING_REFUSED,
         "--node-rank=0 on both n1 and n2"},
        {ACCELERATE "--num_machines 2 --machine_rank 0", NULL, "n2", RULING_REFUSED,
         "--machine_rank=0"},
        {ACCELERATE "--num_machines 2 --machine_rank 0 --rdzv_backend c10d", NULL, "n2",
         RULING_NONE, ""},
        {"torchrun --nnodes 2" AT_N1, "torchrun --nnodes 2 --node_rank 1" AT_N1, "n2", RULING_NONE,
         ""},
        {"torchrun --nnodes 2" AT_N1, "torchrun --nnodes 2 --node_rank 2" AT_N1, "n2",
         RULING_REFUSED, "--nnodes=2"},
        {"torchrun --nnodes 2", "torchrun --nnodes 2 --node_rank 1", "n2", RULING_REFUSED,
         "n2 would look for n1 on localhost"},
        {"torchrun --nnodes 2", "torchrun --nnodes 2 --node_rank 1", "n1", RULING_NONE, ""},
        {C10D "--nnodes 2 --rdzv_endpoint 127.0.1.1:9", NULL, "n2", RULING_REFUSED, "on 127.0.1.1"},
        {"torchrun t.py", NULL, "n1", RULING_REFUSED, "2 tasks on n1"},
        {"torchrun t.py", NULL, "n2", RULING_NONE, ""},
        {"torchrun --master_port 1", "torchrun --master_port 2", "n1", RULING_NONE, ""},
        {"torchrun --standalone", NULL, "n1", RULING_NONE, ""},
        {C10D "--nnodes 2 --rdzv_endpoint n1", NULL, "n1", RULING_NONE, ""},
        {C10D "--nnodes 1 --rdzv_endpoint n1", NULL, "n1", RULING_REFUSED, "--ntasks-per-node=1"},
        {C10D "--rdzv_endpoint n1 --rdzv_id " LONG_ID "1",
         C10D "--rdzv_endpoint n1 --rdzv_id " LONG_ID "2", "n1", RULING_NONE, ""},
        {C10D "--nnodes 1 --rdzv_endpoint n1", NULL, "n2", RULING_SPARE, "admits 1 of"},
        {C10D "--nnodes 4 --rdzv_endpoint n1", NULL, "n2", RULING_TOO_FEW, "--nnodes asks for 4"},
        {C10D "--nnodes 2:4 --rdzv_endpoint n1", NULL, "n2", RULING_NONE, ""},
        {C10D "--nnodes 2 --rdzv_endpoint n1 --rdzv_id 1",
         C10D "--nnodes 2 --rdzv_endpoint n1 --rdzv_id 2", "n2", RULING_APART, "--rdzv-id=2"},
        {"torchrun --nnodes 2" AT_N1, "torchrun --nnodes 2 --master_addr n2", "n2", RULING_APART,
         "n2:29500"},
        {"torchrun --nnodes 4" AT_N1, "python t.py", "n2", RULING_NONE, ""},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_ruling(stuck(cases[i].one), stuck(cases[i].other ? cases[i].other : cases[i].one),
                      cases[i].node, cases[i].ruling, cases[i].words);
}

static void an_endpoint_is_named_only_once_all_launchers_wait(void **state)
{
    struct doings one = stuck(C10D "--nnodes 2 --rdzv_endpoint login"), other = one;
    (void)state;
    other.is_connected = false;
    assert_ruling(one, other, "n2", RULING_UNREACHED, "on n2 gets no connection to login:29400");
    one.is_stuck = false;
    assert_ruling(one, other, "n2", RULING_NONE, "");
}

static struct doings working(const char *line, uint32_t first_rank, uint32_t world_size)
{
    return (struct doings){parse(line, "", NULL), .workers = 2, .first_rank = first_rank,
                           .world_size = world_size, .master = {"n1", 29500}};
}

static void workers_outweigh_flags(void **state)
{
    static const char wrong[] = "torchrun --nnodes 2" AT_N1;
    struct doings whole = working("torchrun --standalone", 0, 2), script = working("", 0, 4);
    struct doings twin = working("python -m deepspeed.launcher.launch t.py", 0, 4);
    struct doings elastic = working(C10D "--nnodes 1:2 --rdzv_endpoint n1", 0, 4);
    (void)state;
    assert_ruling(working(wrong, 0, 4), working(wrong, 2, 4), "n2", RULING_NONE, "");
    assert_ruling(whole, whole, "n2", RULING_TWINS, "n1 and n2 each train a whole world of 2");
    assert_ruling(twin, twin, "n2", RULING_REFUSED, "--node_rank");
    assert_ruling(script, script, "n2", RULING_TWINS, "a script gives RANK=0 of 4");
    assert_ruling(elastic, elastic, "n2", RULING_NONE, "");
    assert_ruling(working(C10D "--nnodes 1:2 --rdzv_endpoint localhost", 0, 4), elastic, "n2",
                  RULING_NONE, "");
}

static bool survives(const char *line, uint32_t world_size, uint32_t tasks)
{
    struct doings doings = working(line, 0, world_size);
    return ruling_survives(&(struct launch_row){&doings, "n1", 1, 0}, 1, tasks);
}

static void a_survivor_goes_on_if_enough_nodes_are_left_or_may_come(void **state)
{
    (void)state;
    assert_true(survives(C10D "--nnodes 1:2", 4, 2));
    assert_true(survives(C10D "--nnodes 2:3", 4, 2));
    assert_true(survives("torchrun --standalone", 2, 2));
    assert_false(survives(C10D "--nnodes 2:3", 6, 3));
    assert_false(survives(C10D "--nnodes 2", 4, 2));
    assert_false(survives("torchrun --nnodes 1:2", 4, 2));
    assert_false(survives("python t.py", 4, 2));
}

static uint32_t signs(const char *maps, const char *variable)
{
    return notices_signs(&(struct loaded){
        maps, &(struct surroundings){.variables = variable, .length = strlen(variable) + 1}});
}

static void mpi_counts_only_where_it_is_meant_and_has_no_pmi(void **state)
{
    (void)state;
    assert_true(signs("/lib/libmpi.so.40", "A=1"));
    assert_true(signs("/lib/libmpi.so.12 /lib/libtorch.so /mpi4py/MPI.cpython.so", "A=1"));
    assert_false(signs("/lib/libmpi.so.40 /lib/libtorch.so", "A=1"));
    assert_false(signs("/lib/libmpi.so.40", "PMIX_RANK=0"));
    assert_false(signs("/lib/libmpich.so.12", "PMI_RANK=0"));
    assert_false(signs("/lib/libmpir.so", "A=1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(command_lines_are_read_as_their_launchers_read_them),
        cmocka_unit_test(flags_beat_variables_and_files),
        cmocka_unit_test(scripts_show_whether_their_launchers_keep_to_a_node),
        cmocka_unit_test(only_what_nobody_could_join_is_refused),
        cmocka_unit_test(an_endpoint_is_named_only_once_all_launchers_wait),
        cmocka_unit_test(workers_outweigh_flags),
        cmocka_unit_test(a_survivor_goes_on_if_enough_nodes_are_left_or_may_come),
        cmocka_unit_test(mpi_counts_only_where_it_is_meant_and_has_no_pmi),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
